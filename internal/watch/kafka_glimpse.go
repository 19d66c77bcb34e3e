package watch

import (
	"context"
	"time"
)

const (
	// glimpsesPerPoll is how many requests look at members between two polls, however many groups are watched.
	glimpsesPerPoll = 18
	// maxGlimpseGap is under the 3 s for which a broker, by default, lets the first member of an empty group wait.
	maxGlimpseGap = 2500 * time.Millisecond

	// Quick glimpses follow a member that is joining, to learn what it reads before it crashes. That can be 20 ms after the rebalance.
	quickGlimpseGap      = 10 * time.Millisecond
	quickGlimpsesPerPoll = 500
)

// betweenPolls looks at the members of the few groups that have records waiting and no member, until the next poll is due.
func (k *kafkaPoller) betweenPolls(ctx context.Context, next time.Time, interval time.Duration) {
	k.askRights(ctx, next)
	if len(k.watched) == 0 {
		return
	}
	gap := min(maxGlimpseGap, max(quickGlimpseGap, interval*time.Duration(k.reader.GlimpseCost(k.watched))/glimpsesPerPoll))
	quickLeft := quickGlimpsesPerPoll
	var joining []string
	for due := time.Now().Add(gap); ; {
		groups, wait := k.watched, time.Until(due)
		if len(joining) > 0 && quickLeft > 0 && wait > quickGlimpseGap {
			groups, wait = joining, quickGlimpseGap
			quickLeft -= k.reader.GlimpseCost(joining)
		} else {
			due = time.Now().Add(max(0, wait) + gap)
		}
		if max(0, wait) >= time.Until(next) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
			joining = k.reader.Glimpse(ctx, groups)
		}
	}
}
