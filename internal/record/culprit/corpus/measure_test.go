package corpus

import (
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
)

var (
	rounds = flag.Int("rounds", 2, "how many rounds of six streams to draw from each source")
	only   = flag.String("sources", "", "measure only the sources whose names match this regular expression")
	misses = flag.Bool("misses", false, "print every wrong answer")
)

// ratio counts the streams of one sort, and those with the outcome in question.
type ratio struct{ hits, streams int }

func (r *ratio) add(hit bool) {
	if r.streams++; hit {
		r.hits++
	}
}

func (r ratio) plus(other ratio) ratio { return ratio{r.hits + other.hits, r.streams + other.streams} }
func (r ratio) percent() float64       { return 100 * float64(r.hits) / float64(r.streams) }
func (r ratio) String() string         { return fmt.Sprintf("%d/%d (%.1f%%)", r.hits, r.streams, r.percent()) }

type score struct{ accused, faultAtCommit, faultFurther, oddityNamed, oddityStrong ratio }

func (s score) plus(o score) score {
	return score{
		s.accused.plus(o.accused), s.faultAtCommit.plus(o.faultAtCommit), s.faultFurther.plus(o.faultFurther),
		s.oddityNamed.plus(o.oddityNamed), s.oddityStrong.plus(o.oddityStrong),
	}
}

func (s score) String() string {
	return fmt.Sprintf("innocent accused %v; faults at the commit %v, further on %v; oddities named %v, strong %v",
		s.accused, s.faultAtCommit, s.faultFurther, s.oddityNamed, s.oddityStrong)
}

// The rules were tuned on these sources.
func TestTuningSources(t *testing.T) {
	t.Parallel()
	measureAll(t, slices.Concat(inventedSources(), encodedSources(t), realSources(t)))
}

// No rule was changed after a look at these. Whoever tunes on them must move them to the others, and bring new ones.
func TestHeldOutSources(t *testing.T) {
	t.Parallel()
	measureAll(t, slices.Concat(heldOutInventedSources(t), heldOutRealSources(t)))
}

func measureAll(t *testing.T, sources []source) {
	totals := map[bool]score{}
	for _, src := range sources {
		if !regexp.MustCompile(*only).MatchString(src.name) {
			continue
		}
		s := measure(t, &src)
		t.Logf("%-22s %v", src.name, s)
		totals[src.real] = totals[src.real].plus(s)
	}
	all := totals[false].plus(totals[true])
	t.Logf("INVENTED %v", totals[false])
	t.Logf("REAL     %v", totals[true])
	t.Logf("ALL      %v", all)
	if all.accused.percent() > 1 {
		t.Errorf("%v innocent streams have a strong culprit, want at most 1%%", all.accused)
	}
	if faults := all.faultAtCommit.plus(all.faultFurther); faults.percent() < 95 {
		t.Errorf("%v faults are first and strong, want at least 95%%", faults)
	}
	if all.oddityNamed.percent() < 80 {
		t.Errorf("%v oddities at the commit are named, want at least 80%%", all.oddityNamed)
	}
}

// measure draws rounds of six streams: three innocent ones, of which two have a harmless change; two with a fault; one with an oddity.
func measure(t *testing.T, src *source) (total score) {
	for round := range *rounds * 6 {
		s := src.newStream(rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(src.name))), uint64(round))))
		at, what, right := s.commit, "nothing", false
		var found []culprit.Evidence
		isFirst := func() bool { return len(found) > 0 && found[0].Offset == int64(at) }
		isStrong := func() bool { return len(found) > 0 && found[0].IsStrong() }
		switch sort := round % 6; sort {
		case 0, 1, 2:
			if at = s.further(); sort > 0 {
				what = s.mutate(src.harmless, at)
			}
			found = s.search()
			right = !isStrong()
			total.accused.add(!right)
		case 3, 4:
			faults := &total.faultAtCommit
			if sort == 4 {
				at, faults = s.further(), &total.faultFurther
			}
			if what = s.mutate(src.faults, at); what == "" {
				continue
			}
			s.maybeAddDecoy(at)
			found = s.search()
			right = isFirst() && isStrong()
			faults.add(right)
		case 5:
			if what = s.mutate(src.oddities, at); what == "" {
				continue
			}
			found = s.search()
			right = isFirst()
			total.oddityNamed.add(right)
			total.oddityStrong.add(right && isStrong())
		}
		if !right && *misses {
			t.Logf("  %s, sort %d: %s at %d, commit %d of %d: %+v", src.name, round%6, what, at, s.commit, len(s.records), found[:min(len(found), 1)])
		}
	}
	return total
}
