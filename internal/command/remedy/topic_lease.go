package remedy

import (
	"context"
	"crypto/rand"
	"errors"
	"time"
)

const (
	renewEvery = time.Second
	// leaseLife is how long a lease must stay unrenewed to count as that of a killed run.
	leaseLife = 5 * time.Second
	// claimSettles is how long a claim waits for one that was made at the same moment. The later of the two wins.
	claimSettles = 300 * time.Millisecond
)

var errOtherReplay = errors.New("another replay of this topic is running, and both would send the same records: wait until it has ended")

// lease lets one replay at a time send from a dead-letter topic. It is a commit whose metadata names the run that holds it,
// and changes each second while that run lives. So it needs no clock that two machines agree on.
type lease struct {
	cluster *cluster
	group   string
	place   partition
	// written is the metadata that this run wrote last.
	written string
	renewed time.Time
}

func leaseGroup(topic string) string { return groupPrefix(topic) + "lease" }

func (c *cluster) takeLease(ctx context.Context, topic string) (*lease, error) {
	l := &lease{cluster: c, group: leaseGroup(topic), place: partition{topic, 0}}
	first, err := l.read(ctx)
	if err != nil {
		return nil, err
	}
	for start, holder := time.Now(), first; holder != "" && time.Since(start) < leaseLife; {
		if err := pause(ctx, retryAfter); err != nil {
			return nil, err
		}
		if holder, err = l.read(ctx); err != nil {
			return nil, err
		}
		if holder != first && holder != "" {
			return nil, errOtherReplay
		}
	}
	if err := l.write(ctx, rand.Text()); err != nil {
		return nil, err
	}
	if err := pause(ctx, claimSettles); err != nil {
		return nil, err
	}
	return l, l.check(ctx)
}

func (l *lease) read(ctx context.Context) (string, error) {
	stored, err := l.cluster.readCommit(ctx, l.group, l.place)
	return stored.metadata, err
}

func (l *lease) write(ctx context.Context, metadata string) error {
	l.written, l.renewed = metadata, time.Now()
	return persist(ctx, func(ctx context.Context) error {
		return l.cluster.writeCommit(ctx, l.group, l.place, commit{metadata: metadata}, -1)
	})
}

// check fails if another run has taken the lease, and renews it when that is due.
func (l *lease) check(ctx context.Context) error {
	holder, err := l.read(ctx)
	switch {
	case err != nil:
		return err
	case holder != l.written:
		return errOtherReplay
	case time.Since(l.renewed) >= renewEvery:
		return l.write(ctx, rand.Text())
	default:
		return nil
	}
}

// keep is check for a caller that comes by very often.
func (l *lease) keep(ctx context.Context) error {
	if time.Since(l.renewed) < renewEvery {
		return nil
	}
	return l.check(ctx)
}

// release spares the next run the wait for leaseLife. If it fails, that wait is all that it costs.
func (l *lease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseLife)
	defer cancel()
	if holder, err := l.read(ctx); err == nil && holder == l.written {
		_ = l.write(ctx, "")
	}
}
