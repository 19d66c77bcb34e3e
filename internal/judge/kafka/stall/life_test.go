package stall

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

// A life plays a consumer second by second. The polls come with jitter, one in thirty fails,
// and the exporter restarts once before the onset, and once after the page.
type life struct {
	// second acts at one second since the start. Two records a second arrive by themselves.
	second func(w *world, at int)
	// pageWithin counts from the onset, and allows for the rule's minute and for a scrape. 0 means never.
	pageWithin time.Duration
}

const onset = 1800

func commitEach(seconds int) func(*world, int) {
	return func(w *world, at int) {
		if at%seconds == 0 {
			w.commit = w.end()
		}
	}
}

// briskUntilOnset hands over to fault at the onset, with the seconds since then.
func briskUntilOnset(firstRecord string, fault func(w *world, since int)) func(*world, int) {
	return func(w *world, at int) {
		if at <= onset {
			commitEach(5)(w, at)
		}
		if at == onset {
			w.write(firstRecord)
		}
		if at >= onset {
			fault(w, at-onset)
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

var lives = map[string]life{
	"lives on a poison record":         {briskUntilOnset("x", leaveAfter(-1)), 5 * time.Minute},
	"dies on a poison record":          {briskUntilOnset("x", leaveAfter(0)), 5 * time.Minute},
	"loops on a poison record":         {briskUntilOnset("x", crashing(300)), 5 * time.Minute},
	"loops on an ordinary record":      {briskUntilOnset("r", crashing(10)), 5 * time.Minute},
	"loops on it, 160 s apart":         {briskUntilOnset("r", crashing(160)), 5 * time.Minute},
	"hangs":                            {briskUntilOnset("r", leaveAfter(-1)), 10 * time.Minute},
	"hangs, and is evicted":            {briskUntilOnset("r", leaveAfter(300)), 10 * time.Minute},
	"is stopped":                       {second: briskUntilOnset("r", leaveAfter(0))},
	"is killed, and its session ends":  {second: briskUntilOnset("r", leaveAfter(45))},
	"commits every 5 minutes":          {second: commitEach(300)},
	"commits every 14 minutes":         {second: commitEach(840)},
	"commits every 1,000th record":     {second: func(w *world, _ int) { w.commit = w.end() / 1000 * 1000 }},
	"never commits":                    {second: func(w *world, _ int) { w.commit = noCommit }},
	"takes 4 minutes for some batches": {second: func(w *world, at int) { commitEach(map[bool]int{true: 240, false: 5}[at%1200 >= 960])(w, at) }},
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

func TestLives(t *testing.T) {
	const ruleDelay = 75 * time.Second
	for name, l := range lives {
		for seed := range uint64(5) {
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) {
				pagedAt := l.play(t, rand.New(rand.NewPCG(seed, 0)))
				took := time.Duration(pagedAt-onset)*time.Second + ruleDelay
				if l.pageWithin == 0 && pagedAt > 0 || l.pageWithin > 0 && (pagedAt < onset || took > l.pageWithin) {
					t.Errorf("paged at second %d, with the onset at %d", pagedAt, onset)
				}
			})
		}
	}
}

// play returns the second of the first verdict that pages, or 0.
func (l life) play(t *testing.T, random *rand.Rand) (pagedAt int) {
	w := standing()
	began, nextPoll, restartAt := w.now, random.IntN(15), 300+random.IntN(900)
	length := 3 * 3600
	if l.pageWithin > 0 {
		length = onset + 1200
	}
	for at := range length {
		w.write("rr")
		l.second(w, at)
		if at%2 == 0 {
			w.glimpse()
		}
		if at == restartAt || pagedAt > 0 && at == pagedAt+200 {
			w.restartExporter()
		}
		if at < nextPoll {
			continue
		}
		nextPoll = at + 13 + random.IntN(5)
		w.leaderDown = random.IntN(30) == 0
		p := w.pollAt(began.Add(time.Duration(at)*time.Second + time.Duration(random.IntN(900))*time.Millisecond))
		if pagedAt == 0 && p.Stalled() && p.Stall.Cause.Pages() {
			pagedAt = at
		}
		if pagedAt > 0 && w.last.Complete && !p.Waiting {
			t.Fatalf("at second %d the rules would let the page go: %+v", at, p)
		}
	}
	return pagedAt
}
