package remedy

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/handled"
)

const (
	renewEvery = time.Second
	// leaseLife is how long a lease must stay unrenewed to count as that of a killed run.
	leaseLife = 5 * time.Second
	// fence is how long after a look at the lease a write may start. With renewEvery, it stays below leaseLife.
	fence = 3 * time.Second
	// claimSettles is how long a claim waits for one that was made at the same moment. The later of the two wins.
	claimSettles = 300 * time.Millisecond
)

var (
	errOtherReplay = errors.New("another replay of this topic is running, and both would send the same records: wait until it has ended")
	errLeaseLost   = errors.New("another replay of this topic has taken over, so this one writes nothing more: run the command again to see what is left")
	errStaleLook   = errors.New("the broker answers too slowly to hold the lease")
)

// lease lets one replay at a time send from a dead-letter topic. It is a commit whose metadata names the run that holds it,
// and changes each second while that run lives. So it needs no clock that two machines agree on.
type lease struct {
	cluster *cluster
	group   string
	place   partition
	// run starts the metadata that this run writes.
	run     string
	renewed time.Time
}

func leaseGroup(topic string) string { return handled.GroupPrefix(topic) + "lease" }

// wallClock goes on while a laptop sleeps, which the clock of time.Since does not.
func wallClock() time.Time { return time.Now().Round(0) }

func (c *cluster) takeLease(ctx context.Context, topic string) (*lease, error) {
	l := &lease{cluster: c, group: leaseGroup(topic), place: partition{topic, 0}, run: rand.Text()}
	first, err := c.readCommit(ctx, l.group, l.place)
	if err != nil {
		return nil, err
	}
	for start, holder := time.Now(), first; holder.metadata != "" && time.Since(start) < leaseLife; {
		if err := pause(ctx, retryAfter); err != nil {
			return nil, err
		}
		if holder, err = c.readCommit(ctx, l.group, l.place); err != nil {
			return nil, err
		}
		if holder != first && holder.metadata != "" {
			return nil, errOtherReplay
		}
	}
	// The claim is as long as a full page, so a broker that takes it will take the progress too.
	l.renewed = wallClock()
	err = persist(ctx, func(ctx context.Context) error { return l.write(ctx, fmt.Sprintf("%-*s", handled.MaxPageBytes, l.run)) })
	if errors.Is(err, kerr.OffsetMetadataTooLarge) {
		return nil, fmt.Errorf("the broker cannot keep which records were sent: raise its offset.metadata.max.bytes to %d or more (%w)", handled.MaxPageBytes, err)
	}
	if err != nil {
		return nil, err
	}
	if err := pause(ctx, claimSettles); err != nil {
		return nil, err
	}
	if err := l.check(ctx); errors.Is(err, errLeaseLost) {
		return nil, errOtherReplay
	} else if err != nil {
		return nil, err
	}
	return l, nil
}

func (l *lease) write(ctx context.Context, metadata string) error {
	return l.cluster.writeCommit(ctx, l.group, l.place, commit{metadata: metadata}, -1)
}

// whileHeld makes a write, and repeats it if need be, but only at a moment when no other run can have taken the lease.
// Kafka cannot compare and set, so each try looks first, and is given up if the run was held up since that look.
func (l *lease) whileHeld(ctx context.Context, write func(context.Context) error) error {
	lost := false
	err := persist(ctx, func(ctx context.Context) error {
		err := l.try(ctx, write)
		if lost = errors.Is(err, errLeaseLost); lost {
			return nil
		}
		return err
	})
	if lost {
		return errLeaseLost
	}
	return err
}

func (l *lease) try(ctx context.Context, write func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, fence)
	defer cancel()
	looked := wallClock()
	holder, err := l.cluster.readCommit(ctx, l.group, l.place)
	switch {
	case err != nil:
		return err
	case !strings.HasPrefix(holder.metadata, l.run):
		return errLeaseLost
	case wallClock().Sub(looked) > fence:
		return errStaleLook
	case looked.Sub(l.renewed).Abs() < renewEvery:
		return write(ctx)
	}
	if err := l.write(ctx, l.run+rand.Text()); err != nil {
		return err
	}
	lapsed := wallClock().Sub(l.renewed) > renewEvery+fence
	if l.renewed = looked; lapsed {
		// Another run may be claiming it at this very moment. The next try, which comes later than claimSettles, sees who has won.
		return errStaleLook
	}
	return write(ctx)
}

// check fails if another run has taken the lease, and renews it when that is due.
func (l *lease) check(ctx context.Context) error {
	return l.whileHeld(ctx, func(context.Context) error { return nil })
}

// keep is check for a caller that comes by very often.
func (l *lease) keep(ctx context.Context) error {
	if wallClock().Sub(l.renewed).Abs() < renewEvery {
		return nil
	}
	return l.check(ctx)
}

// release spares the next run the wait for leaseLife. If it fails, that wait is all that it costs.
func (l *lease) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseLife)
	defer cancel()
	_ = l.whileHeld(ctx, func(ctx context.Context) error { return l.write(ctx, "") })
}
