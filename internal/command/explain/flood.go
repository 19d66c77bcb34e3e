package explain

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/record/framework"
)

// How many groups of dead letters the text shows, and how many of those get advice. The JSON has them all.
const groupsShown, groupsAdvised = 20, 3

// Flood is the dead letters of a topic or a queue, sorted by exception class and source.
type Flood struct {
	// Read is how many dead letters were read and counted.
	Read int64 `json:"read"`
	// Sampled is true if they were not all read. Coverage says in a sentence what the counts cover.
	Sampled  bool         `json:"sampled"`
	Coverage string       `json:"coverage"`
	Groups   []FloodGroup `json:"groups"`
	Warnings []string     `json:"warnings,omitempty"`
	// Survey is the command that sorts a queue at which no look is safe.
	Survey string `json:"survey_command,omitempty"`
	// replayAll is the command for dead letters that could not be sorted.
	replayAll string
}

// FloodGroup is the dead letters of one class and source, and what to do about them.
type FloodGroup struct {
	flood.Group
	Advice string `json:"advice"`
	// Replay is the dry run that would send them back.
	Replay string `json:"replay_command"`
}

// ReplayLine is what a printed replay command has in common for all groups.
type ReplayLine struct {
	// Flags reach the cluster, and Source names the dead-letter topic or the error queue.
	Flags, Source []string
	// Since is --since as it was typed, or empty.
	Since string
	// Doubts reports whether only headers name a source. It may be nil.
	Doubts func(source string) bool
}

func (l ReplayLine) command(g flood.Group) string {
	args := phrase.Command("replay", l.Flags, l.Source...)
	if isNamed(g.Exception) {
		args = append(args, "--exception="+g.Exception)
	}
	switch {
	case !isNamed(g.Source):
	case l.Doubts != nil && l.Doubts(g.Source):
		args = append(args, "--failed-in="+g.Source) // with --source, a publisher would choose the target of a pasted command
	default:
		args = append(args, "--source="+g.Source)
	}
	if l.Since != "" && !g.Last.IsZero() {
		args = append(args, "--since="+l.Since)
	}
	return phrase.ShellCommand(args)
}

// isNamed reports whether a group's class or source is one that a replay can select by.
func isNamed(classOrSource string) bool { return classOrSource != "" && classOrSource != flood.Others }

// alsoSelected counts the dead letters of other groups that a group's replay command selects too.
func alsoSelected(g flood.Group, groups []flood.Group) int64 {
	var selected int64
	for _, other := range groups {
		if (!isNamed(g.Exception) || other.Exception == g.Exception) && (!isNamed(g.Source) || other.Source == g.Source) {
			selected += other.Count
		}
	}
	return selected - g.Count
}

func (f *Flood) setGroups(sorter *flood.Sorter, replay ReplayLine) {
	f.Groups = []FloodGroup{}
	groups := sorter.Groups()
	for _, g := range groups {
		advice := floodAdvice(g.Exception)
		if g.Source == "" {
			advice += " Their headers name no source. If the dry run finds none either, add --to with the target."
		}
		if more := alsoSelected(g, groups); more > 0 {
			advice += fmt.Sprintf(" The command also selects %s of the dead letters in other rows, because no filter asks for a missing class or source.",
				humanize.Comma(more))
		}
		f.Groups = append(f.Groups, FloodGroup{Group: g, Advice: advice, Replay: replay.command(g)})
	}
}

func floodAdvice(class string) string {
	switch {
	case framework.BlamesDependency(class):
		return "This points to a dependency that is slow or down, not to the messages. Replay them once it is back."
	case framework.BlamesRecord(class):
		return "The consumer could not read these messages. Look for a release of the producer or the consumer just before the first one. " +
			"They fail again until the consumer can read them."
	case class == "expired" || class == "maxlen":
		return "No consumer failed on these: the broker moved them out of a queue that had fallen behind. Replay them once it has caught up."
	default:
		return "The consumer's log at the first one's time says why they failed. Replay them once that is mended."
	}
}

func (f *Flood) writeGroups(w phrase.Lines) {
	w.Say("%s", f.Coverage)
	if len(f.Groups) > 0 {
		rows := [][]string{{"COUNT", "EXCEPTION", "SOURCE", "FIRST", "LAST", "EXAMPLE'S ORIGIN"}}
		for _, g := range f.Groups[:min(len(f.Groups), groupsShown)] {
			rows = append(rows, []string{humanize.Comma(g.Count), g.Exception, g.Source, clock(g.First), clock(g.Last), describeExample(g.Example)})
		}
		w.Say("")
		w.Table(rows)
	}
	if more := len(f.Groups) - groupsShown; more > 0 {
		w.Say("  and %s, which --output=json lists", phrase.Count(more, "smaller group"))
	}
	for _, warning := range f.Warnings {
		w.Say("Warning: %s", warning)
	}
}

func (f *Flood) writeAdvice(w phrase.Lines) {
	if len(f.Groups) == 0 {
		return
	}
	w.Say("")
	w.Say("What to do. Each command is a dry run until you add --execute.")
	for _, g := range f.Groups[:min(len(f.Groups), groupsAdvised)] {
		w.Say("  %s from %s: %s", cmp.Or(g.Exception, "No exception named,"), cmp.Or(g.Source, "an unknown source"), g.Advice)
		w.Say("    %s", g.Replay)
	}
}

func clock(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func describeExample(e flood.Example) string {
	switch {
	case e.Origin != nil:
		return fmt.Sprintf("partition %d, offset %d", e.Origin.Partition, e.Origin.Offset)
	case e.At != nil:
		return fmt.Sprintf("unknown; it lies here in partition %d, offset %d", e.At.Partition, e.At.Offset)
	}
	parts := []string{fmt.Sprintf("routing key %q", e.RoutingKey)}
	if e.Exchange != "" {
		parts = append(parts, fmt.Sprintf("exchange %q", e.Exchange))
	}
	if e.MessageID != "" {
		parts = append(parts, fmt.Sprintf("message ID %q", e.MessageID))
	}
	return strings.Join(parts, ", ")
}
