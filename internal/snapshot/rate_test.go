package snapshot

import (
	"math"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/dev/seeded"
)

var epoch = time.Unix(1_700_000_000, 0)

func TestRiseOfASteadyFlowIgnoresJitter(t *testing.T) {
	random := seeded.Rand(1)
	for _, interval := range []time.Duration{time.Second, 15 * time.Second, 45 * time.Second, 3 * time.Minute} {
		var totals Trail
		for poll := range 200 {
			elapsed := time.Duration(poll)*interval + time.Duration(random.IntN(40))*time.Millisecond
			totals = totals.Extend(epoch.Add(elapsed), math.Round(800*elapsed.Minutes()), time.Minute)
			if got := totals.Rise(time.Minute); elapsed > time.Minute+time.Second && math.Abs(got-800) > 1 {
				t.Fatalf("poll %d of every %v: %v a minute, want 800", poll, interval, got)
			}
		}
		if most := int(time.Minute/interval) + 3; len(totals) > most {
			t.Errorf("polls every %v keep %d readings, want at most %d", interval, len(totals), most)
		}
	}
}

func TestRise(t *testing.T) {
	for name, c := range map[string]struct {
		seconds, totals []float64
		want            float64
	}{
		"no reading":              {want: 0},
		"one reading":             {[]float64{0}, []float64{70}, 0},
		"less than the window":    {[]float64{0, 15}, []float64{70, 370}, 300},
		"a gap of ten minutes":    {[]float64{0, 600}, []float64{0, 2000}, 200},
		"a burst after a silence": {[]float64{0, 300, 585, 600}, []float64{5, 5, 5, 2005}, 2000},
		"a burst that has passed": {[]float64{0, 15, 30, 60, 75}, []float64{0, 2000, 2000, 2000, 2000}, 0},
	} {
		var totals Trail
		for i, s := range c.seconds {
			totals = totals.Extend(epoch.Add(time.Duration(s)*time.Second), c.totals[i], 15*time.Minute)
		}
		if got := totals.Rise(time.Minute); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
