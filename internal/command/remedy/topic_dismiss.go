package remedy

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/handled"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

// dismiss marks the selected dead letters as handled, or takes that mark away. Either way they stay in their topic.
func (r *recordReplay) dismiss(ctx context.Context, source *topicSource) error {
	// A letter that the run changes has the outcome before, then planned, and at last done. Send stands for no mark at all.
	before, planned, done, bit := Send, Dismiss, Dismissed, uint(1)
	effect := "dismissed. They stay in the topic until its retention takes them, and --undismiss makes them owed again"
	if r.Undismiss {
		before, planned, done, bit, effect = AlreadyDismissed, Undismiss, Undismissed, 0, "owed again"
	}
	var count int64
	err := source.each(ctx, func(c candidate) error {
		r.Progress("Reading", r.Examined, 0)
		kind := Kind{Exception: c.Class, Source: c.Source, Outcome: r.selects(c.Letter)}
		if kind.Outcome == Send && c.excluded != "" {
			kind.Outcome = c.excluded
		}
		switch {
		case kind.Outcome == before && r.Limit > 0 && count >= r.Limit:
			kind.Outcome = OverLimit
		case kind.Outcome == before:
			kind.Outcome, count = planned, count+1
			source.progress.set(handled.Dismissed, c.at, bit)
		case kind.Outcome == Send:
			kind.Outcome = NotSelected
		}
		r.add(kind)
		return nil
	})
	if err != nil {
		return err
	}
	r.write(r.Options, anyOutcome)
	r.say("%s of %s will be %s. Nothing is sent.", phrase.Count(count, "record"), humanize.Comma(r.Examined), effect)
	r.noteTopic(ctx, source)
	if ok, err := r.proceed(r.Options); !ok {
		return err
	}
	if count > 0 {
		if err := source.begin(ctx); err != nil {
			return fmt.Errorf("nothing was changed: %w", err)
		}
		defer source.end(ctx)
		if err := source.progress.store(ctx, source.lease); err != nil {
			return fmt.Errorf("only some of the marks may have been stored, so run the command again: %w", err)
		}
	}
	r.Executed = true
	for _, row := range r.Rows.sorted() {
		if row.Outcome == planned {
			r.settle(row.Kind, row.Count, done, "")
		}
	}
	r.say("Done: %s %s.", phrase.Count(count, "record"), outcomeWords[done])
	return nil
}
