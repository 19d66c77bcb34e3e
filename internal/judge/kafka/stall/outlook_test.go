package stall

import "testing"

func TestTheOutlookComesTrue(t *testing.T) {
	flink := all(leave, commitsEvery(4), commitsEvery(4))
	for name, c := range map[string]struct {
		before func(*world)
		want   Cause
	}{
		"an unknown habit":     {caughtUp, Stuck},
		"brisk":                {brisk, Blocked},
		"a slow sink":          {all(commitsEvery(20), commitsEvery(20), commitsEvery(20), commitsEvery(20)), Blocked},
		"always on":            {all(alwaysOn, caughtUp), Blocked},
		"memberless":           {flink, NoConsumer},
		"memberless always on": {all(alwaysOn, flink), Down},
	} {
		w := standing()
		c.before(w)
		w.polls(2)
		foretold := w.topic()
		w.write(times(100, "r"))
		polls := int(foretold.Patience / interval)
		if early := w.polls(polls - 1).Stall; early.Cause != Slow {
			t.Errorf("%s: %s before the %s that were foretold", name, early.Cause, foretold.Patience)
		}
		if got := w.polls(2).Stall.Cause; got != c.want || foretold.Outlook.HangEndsIn != c.want {
			t.Errorf("%s: foretold %s and got %s, want %s", name, foretold.Outlook.HangEndsIn, got, c.want)
		}
	}
}
