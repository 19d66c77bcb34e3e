package scorecard

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// level is how loudly something reaches the person on call.
type level int

const (
	silence level = iota
	ticketLevel
	pageLevel
)

func (l level) String() string { return [...]string{"nothing", "ticket", "page"}[l] }

// expectation is what should arrive for a row. Its times count from the row's begin.
type expectation struct {
	// least must arrive, and nothing louder than most may.
	least, most level
	// by is the deadline for least. The row is watched until watch.
	by, watch time.Duration
	// mentions must each be in some notification: an alert's name, an offset, an exception.
	mentions []string
}

// minutes are those of the story.
type minutes int

func (m minutes) duration() time.Duration { return time.Duration(m) * time.Minute }

// page expects a page within so many minutes.
func page(within minutes, mentions ...string) expectation {
	return expectation{pageLevel, pageLevel, within.duration(), within.duration(), mentions}
}

// ticket expects a ticket within so many minutes, and no page.
func ticket(within minutes, mentions ...string) expectation {
	return expectation{ticketLevel, ticketLevel, within.duration(), within.duration(), mentions}
}

// noPage allows a ticket.
func noPage(within minutes) expectation {
	return expectation{most: ticketLevel, watch: within.duration()}
}

// nothing allows neither a page nor a ticket.
func nothing(within minutes) expectation { return expectation{watch: within.duration()} }

// lasting watches for longer than the deadline. The page must not be resolved meanwhile.
func (e expectation) lasting(within minutes) expectation {
	e.watch = within.duration()
	return e
}

func (e expectation) String() string {
	switch {
	case e.least != silence:
		return fmt.Sprintf("%s in %s", e.least, clock(e.by))
	case e.most == ticketLevel:
		return "no page"
	default:
		return "nothing"
	}
}

// result is how a row went.
type result struct {
	row
	seen  observations
	began time.Time
	// fault says what is wrong, and is empty for a row that is right.
	fault             string
	missed, falsePage bool
	evidence          string
}

func judge(r row, seen observations, began time.Time) result {
	out, want := result{row: r, seen: seen, began: began}, r.want
	var inTime strings.Builder
	for _, a := range seen.arrivals {
		after := unscaled(a.at.Sub(began))
		switch {
		case a.level > want.most || a.level == pageLevel && after < 0:
			out.fault = fmt.Sprintf("a false %s at %s: %s", a.level, clock(after), a.text)
			if out.falsePage = a.level == pageLevel; out.falsePage {
				return out
			}
		case a.level == want.least && after <= want.by+grace():
			inTime.WriteString(a.text + "\n")
		}
	}
	unmentioned := slices.DeleteFunc(slices.Clone(want.mentions), func(text string) bool { return strings.Contains(inTime.String(), text) })
	switch {
	case want.least == silence:
	case inTime.Len() == 0:
		out.missed, out.fault = true, fmt.Sprintf("no %s", want)
	case len(unmentioned) > 0:
		out.fault = fmt.Sprintf("no %s in time mentions %q: %s", want.least, unmentioned, &inTime)
	case seen.resolved:
		out.fault = "the page was resolved while the incident lasted"
	case len(seen.incidents) > 1:
		out.fault = fmt.Sprintf("one incident was %d pages: %s", len(seen.incidents), &inTime)
	}
	return out
}

// clock writes a duration as minutes and seconds, such as 3:45.
func clock(d time.Duration) string {
	if d < 0 {
		return "-" + clock(-d)
	}
	seconds := int(d.Round(time.Second).Seconds())
	return fmt.Sprintf("%d:%02d", seconds/60, seconds%60)
}

func TestJudge(t *testing.T) {
	if *speed == 0 {
		*speed = 1
		defer func() { *speed = 0 }()
	}
	began := time.Now()
	arrived := func(l level, within minutes) observations {
		return observations{arrivals: []arrival{{level: l, at: began.Add(scaled(within.duration())), text: "offset 5"}}}
	}
	resolved := arrived(pageLevel, 4)
	resolved.resolved = true
	twice := arrived(pageLevel, 4)
	twice.incidents = []string{"flood", "all failing"}
	for name, c := range map[string]struct {
		want                     expectation
		seen                     observations
		wrong, missed, falsePage bool
	}{
		"a page in time":             {want: page(5, "offset 5"), seen: arrived(pageLevel, 4)},
		"a late page":                {want: page(5), seen: arrived(pageLevel, 6), wrong: true, missed: true},
		"a ticket for a page":        {want: page(5), seen: arrived(ticketLevel, 4), wrong: true, missed: true},
		"a page before the incident": {want: page(5), seen: arrived(pageLevel, -1), wrong: true, falsePage: true},
		"a page for another record":  {want: page(5, "offset 6"), seen: arrived(pageLevel, 4), wrong: true},
		"a page that is resolved":    {want: page(5), seen: resolved, wrong: true},
		"two pages":                  {want: page(5), seen: twice, wrong: true},
		"a page for a ticket":        {want: ticket(5), seen: arrived(pageLevel, 4), wrong: true, falsePage: true},
		"a ticket that is allowed":   {want: noPage(5), seen: arrived(ticketLevel, 4)},
		"a ticket for nothing":       {want: nothing(5), seen: arrived(ticketLevel, 4), wrong: true},
		"silence":                    {want: nothing(5)},
	} {
		got := judge(row{want: c.want}, c.seen, began)
		if wrong := got.fault != ""; wrong != c.wrong || got.missed != c.missed || got.falsePage != c.falsePage {
			t.Errorf("%s: fault %q, missed %v, false page %v", name, got.fault, got.missed, got.falsePage)
		}
	}
}
