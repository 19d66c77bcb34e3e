// Package remedy holds the only code that writes to a broker: skip, which moves a group past a record,
// and replay, which sends dead letters back. Only the command line may import it.
//
// Each operation first works out what it would do, and says so. It goes on only with Options.Execute.
// It always makes the copy of a message before it gives up the original, so a failure can repeat a message but not lose one.
package remedy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

// Options are what skip and replay have in common.
type Options struct {
	// Execute is false for a dry run.
	Execute bool
	// Force consents to the harms that a dry run names.
	Force bool
	// Out receives the text for people: the plan before anything is changed, and then the result.
	Out io.Writer
	// Progress is told how far a long step has come. A total of 0 means that it is unknown. The step ends with a call with no name.
	Progress func(step string, done, total int64)
}

// say writes one line. Anything in it may have come from a broker.
func (o Options) say(format string, args ...any) {
	o.Progress("", 0, 0)
	phrase.Lines{Out: o.Out}.Say(format, args...)
}

// table writes rows of dead letters, whose first columns are always the same.
func (o Options) table(rows [][]string, lastColumns ...string) {
	if len(rows) > 0 {
		o.say("")
		phrase.Lines{Out: o.Out}.Table(slices.Insert(rows, 0, append([]string{"COUNT", "EXCEPTION", "SOURCE"}, lastColumns...)))
		o.say("")
	}
}

// replayCommand is for a person to run next.
func replayCommand(clusterFlags []string, arguments ...string) string {
	return phrase.ShellCommand(phrase.Command("replay", clusterFlags, arguments...))
}

// Notices are what a user should know before --execute.
type Notices struct {
	Warnings []string `json:"warnings"`
	// NeedsForce lists the harms for which --execute needs --force.
	NeedsForce []string `json:"needs_force"`
	// Missing lists the permissions that the broker says this user lacks. They stop nothing, since only the write itself is proof.
	Missing []string `json:"missing_permissions"`
}

func noNotices() Notices {
	return Notices{Warnings: []string{}, NeedsForce: []string{}, Missing: []string{}}
}

func (n *Notices) warn(format string, args ...any) {
	n.Warnings = append(n.Warnings, fmt.Sprintf(format, args...))
}

func (n *Notices) harm(format string, args ...any) {
	n.NeedsForce = append(n.NeedsForce, fmt.Sprintf(format, args...))
}

// proceed ends the plan with its notices, and reports whether to carry it out.
func (n *Notices) proceed(o Options) (bool, error) {
	for _, warning := range n.Warnings {
		o.say("Warning: %s", warning)
	}
	for _, harm := range n.NeedsForce {
		if o.Force {
			o.say("Accepted with --force: %s", harm)
		} else {
			o.say("Needs --force: %s", harm)
		}
	}
	for _, permission := range n.Missing {
		o.say("Missing permission: %s.", permission)
	}
	lacksConsent := len(n.NeedsForce) > 0 && !o.Force
	switch {
	case !o.Execute && lacksConsent:
		o.say("This was a dry run, and changed nothing. To do it, add --execute and --force.")
	case !o.Execute:
		o.say("This was a dry run, and changed nothing. To do it, add --execute.")
	case lacksConsent:
		return false, fmt.Errorf("nothing was changed, because this needs --force: %s", strings.Join(n.NeedsForce, " "))
	}
	return o.Execute, nil
}

const (
	// patience is how long one step may keep failing, as it does while a broker restarts.
	patience = 90 * time.Second
	// grace is how long a write that has begun may go on after Ctrl-C.
	grace = 10 * time.Second
)

// errInterrupted stands for Ctrl-C or SIGTERM.
var errInterrupted = errors.New("interrupted")

// uninterrupted returns a context for a write and its bookkeeping, which Ctrl-C should not cut in two.
func uninterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	write, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return write, func() {
		stop()
		cancel()
	}
}

// pause waits, unless the user interrupts.
func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return errInterrupted
	case <-time.After(d):
		return nil
	}
}
