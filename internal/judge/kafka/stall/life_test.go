package stall

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// A life plays a consumer second by second. The polls come with jitter, and one in thirty fails.
type life struct {
	// second acts at one second since the start. Two records a second arrive by themselves.
	second func(w *world, at int)
	// ends is the cause at the end, if the consumer stops for good.
	ends Cause
	// pageWithin counts from the fault, and allows for the rule's minute and for a scrape. 0 means never.
	pageWithin time.Duration
}

const faultAt = 1800

func commitEach(seconds int) func(*world, int) {
	return func(w *world, at int) {
		if at%seconds == 0 {
			w.commit = w.end()
		}
	}
}

// briskUntilOnset hands over to fault at its onset, with the seconds since then.
func briskUntilOnset(firstRecord string, fault func(w *world, since int)) func(*world, int) {
	return func(w *world, at int) {
		if at <= faultAt {
			commitEach(5)(w, at)
		}
		if at == faultAt {
			w.write(firstRecord)
		}
		if at >= faultAt {
			fault(w, at-faultAt)
		}
	}
}

// crashing has members that live for 4 seconds, with a back-off that doubles from first up to 5 minutes.
func crashing(first int) func(*world, int) {
	return func(w *world, since int) {
		for died, backOff := 0, first; died <= since; backOff = min(2*backOff, 300) {
			switch since {
			case died:
				w.leave()
			case died + backOff:
				w.join()
			}
			died += backOff + 4
		}
	}
}

func leaveAfter(seconds int) func(*world, int) {
	return func(w *world, since int) {
		if since == seconds {
			w.leave()
		}
	}
}

// withoutMembers plays a life as Flink does.
func withoutMembers(second func(*world, int)) func(*world, int) {
	return func(w *world, at int) {
		w.members = nil
		second(w, at)
	}
}

// checkpoints commits each minute until a record comes, some seconds before a commit is due.
func checkpoints(record string) func(*world, int) {
	return withoutMembers(func(w *world, at int) {
		if at < faultAt {
			commitEach(60)(w, at+20)
		} else if at == faultAt {
			w.write(record)
		}
	})
}

// stopsAhead is stopped three minutes before a poison record comes, which is still in what would be its next batch.
func stopsAhead(w *world, since int) {
	leaveAfter(0)(w, since)
	if since == 180 {
		w.write("x")
	}
}

var lives = map[string]life{
	"lives on a poison record":            {briskUntilOnset("x", leaveAfter(-1)), Blocked, 5 * time.Minute},
	"dies on a poison record":             {briskUntilOnset("x", leaveAfter(0)), Down, 5 * time.Minute},
	"loops on a poison record":            {briskUntilOnset("x", crashing(300)), CrashLoop, 5 * time.Minute},
	"loops on an ordinary record":         {briskUntilOnset("r", crashing(10)), CrashLoop, 5 * time.Minute},
	"loops on it, 160 s apart":            {briskUntilOnset("r", crashing(160)), CrashLoop, 5 * time.Minute},
	"hangs":                               {briskUntilOnset("r", leaveAfter(-1)), Blocked, 10 * time.Minute},
	"hangs, and is evicted":               {briskUntilOnset("r", leaveAfter(300)), Blocked, 10 * time.Minute},
	"has hung since before the install":   {second: func(*world, int) {}, ends: Stuck},
	"is stopped":                          {second: briskUntilOnset("r", leaveAfter(0)), ends: NoConsumer},
	"is stopped ahead of a poison record": {second: briskUntilOnset("r", stopsAhead), ends: NoConsumer},
	"is killed, and its session ends":     {second: briskUntilOnset("r", leaveAfter(45)), ends: NoConsumer},
	"checkpoints until a poison record":   {checkpoints("x"), Down, 5 * time.Minute},
	"checkpoints until it is cancelled":   {second: checkpoints("r"), ends: NoConsumer},
	"checkpoints every minute":            {second: withoutMembers(commitEach(60))},
	"dead-letters a poison record, and goes on": {second: func(w *world, at int) {
		if at%700 == 0 {
			w.deadLetters = append(w.deadLetters, w.end())
			w.write("x")
		}
		commitEach(200)(w, at)
	}},
	"commits every 20 minutes":         {second: commitEach(1200)},
	"commits every 5 minutes":          {second: commitEach(300)},
	"commits every 14 minutes":         {second: commitEach(840)},
	"commits every 1,000th record":     {second: func(w *world, _ int) { w.commit = w.end() / 1000 * 1000 }},
	"never commits":                    {second: func(w *world, _ int) { w.commit = noCommit }},
	"takes 4 minutes for some batches": {second: func(w *world, at int) { commitEach(map[bool]int{true: 240, false: 5}[at%1200 >= 960])(w, at) }},
	"runs for 4 seconds each 5 minutes, and never commits": {second: func(w *world, at int) {
		switch w.commit = noCommit; at % 300 {
		case 0:
			w.join()
		case 4:
			w.leave()
		}
	}},
	"runs for 3 minutes each hour": {second: func(w *world, at int) {
		switch at % 3600 {
		case 0:
			w.join()
		case 180:
			w.commit = w.end()
			w.leave()
		}
	}},
}

// absence is a restart of the exporter, which is away for some seconds.
type absence struct{ from, length int }

type incident struct {
	Cause        Cause
	Since        time.Time
	StartUnknown bool
	// The seconds of the first and the last poll that reported it.
	firstSeen, lastSeen int
}

// outcome is what the polls of one life have said.
type outcome struct {
	pagedAt int // the second of the first verdict that pages, or 0
	// incidents holds the last page or ticket at each offset.
	incidents map[int64]incident
	last      Cause
}

var lifeBegins = standing().now

func (l life) length() int {
	if l.ends != Watching {
		return faultAt + 1500
	}
	return 2 * 3600
}

func (l life) drawAbsences(t *rapid.T, longest int) []absence {
	var absences []absence
	for from := 0; len(absences) < 4; {
		// Every other one falls into the first minutes of the fault, when the most is at stake.
		from = max(from+120, rapid.OneOf(rapid.IntRange(0, l.length()), rapid.IntRange(faultAt-60, faultAt+420)).Draw(t, "restart at"))
		a := absence{from, rapid.IntRange(0, longest).Draw(t, "away for")}
		if from += a.length; from > l.length()-400 {
			break
		}
		absences = append(absences, a)
	}
	return absences
}

func TestARestartChangesNoVerdict(t *testing.T) {
	const ruleDelay, longestAway = 75, 180 // a pod that has to wait for its volume
	rapid.Check(t, func(t *rapid.T) {
		for range livesInACheck {
			l := drawLife(t)
			seed, absences := rapid.Uint64().Draw(t, "polls"), l.drawAbsences(t, longestAway)
			steady, restarted := l.play(t, seed, nil), l.play(t, seed, absences)

			maps.DeleteFunc(steady.incidents, func(offset int64, i incident) bool {
				_, seen := restarted.incidents[offset]
				return !seen && slices.ContainsFunc(absences, i.cameAndWentIn)
			})

			took := time.Duration(steady.pagedAt-faultAt+ruleDelay) * time.Second
			if l.pageWithin == 0 && steady.pagedAt+restarted.pagedAt > 0 || l.pageWithin > 0 && (steady.pagedAt < faultAt || took > l.pageWithin) {
				t.Fatalf("paged at second %d, and with restarts at %d", steady.pagedAt, restarted.pagedAt)
			}
			if l.ends != Watching && steady.last != l.ends || len(steady.incidents) != len(restarted.incidents) {
				t.Fatalf("ends as %q, after %+v; with restarts after %+v", steady.last, steady.incidents, restarted.incidents)
			}
			for offset, want := range steady.incidents {
				slack := slackAt(want.Since, absences)
				got := restarted.incidents[offset]
				honestDoubt := got.StartUnknown && slack > stallAfter
				if got.Cause != want.Cause || got.Since.Sub(want.Since).Abs() > slack || got.StartUnknown != want.StartUnknown && !honestDoubt {
					t.Fatalf("at offset %d: %+v, and with restarts %+v", offset, want, got)
				}
			}
		}
	})
}

// cameAndWentIn reports whether no exporter was there to see any of the incident.
func (i incident) cameAndWentIn(a absence) bool {
	return a.from <= i.firstSeen && i.lastSeen <= a.from+a.length
}

// slackAt allows for this: no exporter knows when a wait began while it was away, or in a failed poll next to that.
func slackAt(since time.Time, absences []absence) (slack time.Duration) {
	const longestPollGap = 18
	for _, a := range absences {
		if at := int(since.Sub(lifeBegins).Seconds()); a.from-3*longestPollGap <= at && at <= a.from+a.length+3*longestPollGap {
			slack = time.Duration(a.length+3*longestPollGap) * time.Second
		}
	}
	return slack
}

func TestNoLongAbsenceMakesAHealthyConsumerPage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := drawLife(t)
		if got := l.play(t, rapid.Uint64().Draw(t, "polls"), l.drawAbsences(t, 1500)); l.pageWithin == 0 && got.pagedAt > 0 {
			t.Fatalf("paged at second %d: %+v", got.pagedAt, got.incidents)
		}
	})
}

// livesInACheck lets rapid's hundred checks play each life about ten times.
const livesInACheck = 2

func drawLife(t *rapid.T) life {
	// SampledFrom would favour the first names.
	names := slices.Sorted(maps.Keys(lives))
	name := names[rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "life"), 0)).IntN(len(names))]
	t.Log(name)
	return lives[name]
}

func (l life) play(t *rapid.T, seed uint64, absences []absence) outcome {
	w, random, out := standing(), rand.New(rand.NewPCG(seed, 0)), outcome{incidents: map[int64]incident{}}
	nextPoll, backAt, lastFailure := random.IntN(15), 0, 0
	for at := range l.length() {
		w.write("rr")
		l.second(w, at)
		if len(absences) > 0 && at == absences[0].from {
			w.restartExporter()
			backAt, absences = at+absences[0].length, absences[1:]
		}
		if at%2 == 0 {
			w.glimpse()
		}
		if at < nextPoll {
			continue
		}
		nextPoll = at + 13 + random.IntN(5)
		if w.leaderDown = random.IntN(30) == 0 && at > lastFailure+420; w.leaderDown {
			lastFailure = at
		}
		now := lifeBegins.Add(time.Duration(at)*time.Second + time.Duration(random.IntN(900))*time.Millisecond)
		if at < backAt {
			continue
		}
		p := w.pollAt(now)
		if !p.LogRead {
			continue
		}
		out.note(p, at)
		if out.pagedAt > 0 && l.pageWithin > 0 && (!out.last.Pages() || !p.Waiting) {
			t.Fatalf("at second %d the page has lapsed: %+v, %+v", at, p, p.Stall)
		}
	}
	return out
}

func (out *outcome) note(p Partition, at int) {
	if out.last = Watching; p.Stalled() {
		out.last = p.Stall.Cause
	}
	if out.last != Watching && out.last != Slow {
		out.incidents[p.Offset] = incident{out.last, p.Stall.Since, p.Stall.StartUnknown, cmp.Or(out.incidents[p.Offset].firstSeen, at), at}
	}
	if out.pagedAt == 0 && out.last.Pages() {
		out.pagedAt = at
	}
}
