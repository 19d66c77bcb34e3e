package findings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

// Notice is the text of an alert, as the labels of one series. Only Figure.Value changes while the incident does not.
// A group's partitions share one, so that whichever of their alerts comes first leads with the culprit.
type Notice struct {
	Address string
	Alert   string
	// Subject is that of the leading finding.
	Subject
	// What says where the trouble is, since when, and why.
	What   string
	Figure Figure
	Advice string
	// Arguments follow the program's name in the next command. They are quoted for a POSIX shell, or empty if too long for a label.
	Arguments string
}

const (
	// maxLabelBytes bounds each text of a notice.
	maxLabelBytes = 2000
	// maxOtherCulprits is how many of a group's further bad records a notice names.
	maxOtherCulprits = 3
	// sameStart is how close two groups' stalls must begin to have one cause.
	sameStart = time.Minute
)

// noticeAddress is a function of the alert's labels alone. Otherwise two replicas, or one before and after, would give one alert twice.
func (s *Source) noticeAddress(alert string, subject Subject) string {
	if subject.Group != "" && subject.Partition != nil {
		subject = Subject{Group: subject.Group}
	} else if subject.Connector != "" {
		subject = Subject{Connector: subject.Connector}
	}
	return alert + "?" + s.Query(subject)
}

func (s *Source) makeNotices() {
	var addresses []string
	sharing, parts := map[string][]*Finding{}, map[key][]*Finding{}
	for i := range s.open {
		f := &s.open[i]
		if f.PartOf != "" {
			parts[f.course.speaker] = append(parts[f.course.speaker], f)
			continue
		}
		address := s.noticeAddress(f.Alert, f.Subject)
		if sharing[address] == nil {
			addresses = append(addresses, address)
		}
		sharing[address] = append(sharing[address], f)
	}
	var leads []*Finding
	for _, address := range addresses {
		slices.SortFunc(sharing[address], func(a, b *Finding) int {
			return cmp.Or(b.Blame()-a.Blame(), a.Since.Compare(b.Since), a.Compare(b.Subject))
		})
		leads = append(leads, sharing[address][0])
	}
	company := companyOf(leads)
	for i, lead := range leads {
		sentences := []string{s.headline(lead), lead.Gist, otherPartitions(sharing[addresses[i]][1:]), company[lead]}
		for _, part := range parts[lead.key()] {
			if part.Severity == Critical {
				sentences = append(sentences, part.Title+" too, in "+part.quoted()+".", strings.TrimPrefix(part.Gist, lead.Gist))
			}
		}
		notice := Notice{Address: addresses[i], Alert: lead.Alert, Subject: lead.Subject, What: label(sentences...), Figure: lead.Figure}
		if len(lead.WayOut) > 0 {
			notice.Advice = label(lead.WayOut[0].Text, foreignCommand(lead.WayOut[0]))
		}
		if arguments := phrase.ShellCommand(lead.Command[1:]); len(arguments) <= maxLabelBytes {
			notice.Arguments = arguments
		}
		s.Notices = append(s.Notices, notice)
	}
}

// foreignCommand is a step's command if it is another program's, to which the alert's own command may not lead.
func foreignCommand(step Step) string {
	if len(step.Command) == 0 || step.Command[0] == "poisonwatch" {
		return ""
	}
	return phrase.ShellCommand(step.Command)
}

func (s *Source) headline(f *Finding) string {
	since := "since "
	if f.StartUnknown {
		since = "at least since "
	}
	return f.Title + " on " + s.Name + ": " + f.quoted() + ", " + since + minute(f.Since) + "."
}

func minute(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 MST") }

// quoted reads as `group "billing", topic "orders", partition 0, at offset 5`.
func (s Subject) quoted() string {
	const longestName = 255
	if s.Queue != "" {
		return fmt.Sprintf("queue %.*q in vhost %.*q", longestName, s.Queue, longestName, s.VHost)
	}
	if s.Connector != "" {
		return fmt.Sprintf("connector %.*q", longestName, s.Connector)
	}
	text := fmt.Sprintf("topic %q", s.Topic)
	if s.Group != "" {
		text = fmt.Sprintf("group %.*q, %s", longestName, s.Group, text)
	}
	if s.Partition != nil && s.Offset != nil {
		text += fmt.Sprintf(", partition %d, at offset %d", *s.Partition, *s.Offset)
	}
	return text
}

// otherPartitions tells of the partitions that stand behind the leading one, worst first.
func otherPartitions(others []*Finding) string {
	if len(others) == 0 {
		return ""
	}
	text := "More of the group's partitions stand still."
	for _, f := range others[:min(len(others), maxOtherCulprits)] {
		if f.HoldsCulprit() && f.Culprit.IsStrong() {
			text += fmt.Sprintf(" Topic %q, partition %d has a bad record too, at offset %d.", f.Topic, *f.Partition, f.Culprit.Offset)
		}
	}
	return text
}

// companyOf says of each paged stall whether others probably have the same cause.
func companyOf(leads []*Finding) map[*Finding]string {
	stalls := slices.DeleteFunc(slices.Clone(leads), func(f *Finding) bool { return !alerts.Named(f.Alert).IsStallPage() })
	slices.SortFunc(stalls, func(a, b *Finding) int { return a.Since.Compare(b.Since) })
	company, inTopic := map[*Finding]string{}, map[string]int{}
	var before *Finding // the last one with a known start and no bad record of its own
	for _, f := range stalls {
		inTopic[f.Topic]++
		if f.StartUnknown || f.Culprit.IsStrong() {
			continue
		}
		if before != nil && f.Since.Sub(before.Since) <= sameStart {
			const together = "Another consumer on this cluster stopped at the same time: look for a dependency that they share."
			company[f], company[before] = together, together
		}
		before = f
	}
	for _, f := range stalls {
		if f.Topic != "" && inTopic[f.Topic] > 1 {
			company[f] = "Another group is stuck in the same topic."
		}
	}
	return company
}

// label joins the sentences that are not empty into printable text of a bounded length.
func label(all ...string) string {
	text := phrase.Printable(sentences(all...))
	return strings.ToValidUTF8(text[:min(len(text), maxLabelBytes)], "")
}

// Blame is higher the more directly a finding points at a record.
func (f *Finding) Blame() (score int) {
	if f.Culprit == nil {
		return 0
	}
	if f.Advice.isAboutRecord() {
		score += 4
	}
	if f.Culprit.IsStrong() {
		score += 2
	}
	if f.HoldsCulprit() {
		score++
	}
	return score + 1
}

// HoldsCulprit reports whether the culprit is in the finding's own partition, and not in one that holds it up.
func (f *Finding) HoldsCulprit() bool {
	return f.Culprit != nil && f.Partition != nil && f.Culprit.Topic == f.Topic && f.Culprit.Partition == *f.Partition
}
