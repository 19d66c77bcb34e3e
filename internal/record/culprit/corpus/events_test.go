package corpus

import (
	"bytes"
	"flag"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

var events = flag.String("events", "", "measure the streams in this folder: .jsonl, .csv or .log files with one record in each line")

// eventSources are streams of events in the order in which they happened, with their own rare records left in.
func eventSources(t *testing.T) (sources []source) {
	if *events == "" {
		return []source{
			realJSON("earthquakes", earthquakes(t)), vega(t, "flights-20k"), vega(t, "football"),
			vegaCSV(t, "birdstrikes"), vegaCSV(t, "weather"), vegaCSV(t, "sp500-2000"),
		}
	}
	files, err := os.ReadDir(*events)
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		data, err := os.ReadFile(filepath.Join(*events, file.Name()))
		if err != nil {
			t.Fatal(err)
		}
		src := source{name: file.Name(), faults: []change{rawJSON, javaBytes}}
		for line := range bytes.Lines(data) {
			src.inOrder = append(src.inOrder, snapshot.Record{Value: bytes.TrimRight(line, "\r\n")})
		}
		switch filepath.Ext(file.Name()) {
		case ".csv":
			src = realCSV(file.Name(), data)
		case ".jsonl":
			src.faults = brokenJSON
		}
		sources = append(sources, src)
	}
	return sources
}

// TestEventStreams holds the targets separately for an old topic, a young one and a new one.
func TestEventStreams(t *testing.T) {
	t.Parallel()
	sources := eventSources(t)
	for _, earlier := range []int{1000, 100, 30} {
		var total windowScore
		for _, src := range sources {
			if regexp.MustCompile(*only).MatchString(src.name) && len(src.inOrder) >= earlier+200 {
				total.measure(t, &src, earlier)
			}
		}
		t.Logf("%4d earlier records: innocent accused %v, after a death %v, after crashes %v; broken first and strong %v",
			earlier, total.accused, total.afterDeath, total.afterCrashes, total.named)
		if total.accused.percent() > 1 || total.named.percent() < 95 {
			t.Errorf("with %d earlier records, want at most 1%% accused and at least 95%% named", earlier)
		}
	}
}

type windowScore struct{ accused, afterDeath, afterCrashes, named ratio }

// measure searches windows as they are, and again with one broken record: in turn at the commit, and further on.
func (total *windowScore) measure(t *testing.T, src *source, earlier int) {
	for round := range *rounds * 4 {
		r := rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(src.name))), uint64(earlier*10_000+round)))
		size := earlier + min((len(src.inOrder)-earlier)/2, pick(r, 20, 100, 400, 400, 1000, 3000))
		s := src.streamOf(r, src.inOrder[r.IntN(len(src.inOrder)-size+1):][:size], earlier)
		found := s.search()
		var strong, afterDeath, afterCrashes bool
		for _, e := range found {
			strong, afterDeath, afterCrashes = strong || e.IsStrong(), afterDeath || e.AfterDeath().IsStrong(), afterCrashes || e.AfterCrash().IsStrong()
		}
		total.accused.add(strong)
		total.afterDeath.add(afterDeath)
		total.afterCrashes.add(afterCrashes)
		if strong && *misses {
			t.Logf("  ACCUSED %s, %d of %d: %+v", src.name, earlier, size, found[0])
		}
		if afterDeath && !strong && *misses {
			t.Logf("  AFTER A DEATH %s, %d of %d: %+v", src.name, earlier, size, found[0])
		}
		at := pick(r, s.commit, s.further())
		what := s.mutate(src.faults, at)
		if what == "" {
			continue
		}
		found = s.search()
		right := len(found) > 0 && found[0].Offset == int64(at) && found[0].IsStrong()
		if total.named.add(right); !right && *misses {
			t.Logf("  MISSED %s, %d of %d: %s at %d: %+v", src.name, earlier, size, what, at, found[:min(len(found), 1)])
		}
	}
}
