package report_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/backlog"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/connect"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// group is a live group that commits promptly in topic orders, unless change says otherwise.
func group(name string, lag int64, change func(*stall.Topic)) stall.Group {
	topic := stall.Topic{
		Name: "orders", Rule: stall.Rule{StallAfter: 2 * time.Minute}, Patience: 6 * time.Minute, HasLag: true, Lag: lag,
		Outlook: stall.Outlook{HangEndsIn: stall.Blocked, HabitKnown: true, AtCulprit: 2 * time.Minute},
	}
	if change != nil {
		change(&topic)
	}
	return stall.Group{Name: name, Described: true, Members: 1, Topics: []stall.Topic{topic}}
}

func unknownHabit(t *stall.Topic) {
	t.Patience, t.Outlook.HangEndsIn, t.Outlook.HabitKnown = 16*time.Minute, stall.Stuck, false
}

func estate(source findings.Source, groups ...stall.Group) findings.Source {
	slices.SortFunc(groups, func(a, b stall.Group) int { return strings.Compare(a.Name, b.Name) })
	source.AddKafka(nil, stall.Verdicts{Complete: true, Groups: groups}, nil)
	return source
}

func watchedJSON(t *testing.T, source findings.Source) []findings.Watched {
	t.Helper()
	var all struct{ Watched []findings.Watched }
	if err := json.NewDecoder(get("/api/v1/watched", source).Body).Decode(&all); err != nil {
		t.Fatal(err)
	}
	return all.Watched
}

func TestWatchedSaysWhatWouldPageWorstFirst(t *testing.T) {
	source := cluster(stalled(findings.Critical, "zebra", 0))
	source.Settings.Filters.Groups.Exclude = pattern.Must("test-*")
	source.Listing = findings.Listing{Groups: []string{"test-1"}, NoRead: map[string]bool{"secrets": true}}
	source = estate(source, group("zebra", 6, nil), group("slow", 50_000, nil), group("brisk", 0, nil), group("new", 0, unknownHabit),
		group("private", 0, func(t *stall.Topic) { t.Name = "secrets" }),
		group("reader", 0, func(t *stall.Topic) { t.HasLag, t.Outlook.HangEndsIn = false, stall.Slow }),
		group("sink", 0, func(t *stall.Topic) { t.Patience, t.Outlook.UsualPause = 30*time.Minute, 10*time.Minute }),
		group("unread", 0, func(t *stall.Topic) { t.HasLag, t.PartlyRead = false, true }))
	source.AddKafkaDelays(nil, []backlog.Delay{{Group: "slow", Topic: "orders", Waited: 90 * time.Second}})

	got := watchedJSON(t, source)
	for i, want := range []struct {
		group string
		state findings.State
		pages string
	}{
		{"zebra", findings.Behind, "A broken record pages after 3 minutes."},
		{"unread", findings.NotRead, "could not read it"},
		{"slow", findings.Behind, "Lag alone never pages: it raises a ticket after"},
		{"brisk", findings.CaughtUp, "It commits within 2 minutes of a record, so a hang pages after 7 minutes."},
		{"new", findings.CaughtUp, "Its habit is not known yet, so a hang raises a ticket after 17 minutes."},
		{"private", findings.CaughtUp, "no Read on this topic, so no record can be named: grant it. Until then, a hang in a quiet topic or a retry topic only raises a ticket."},
		{"reader", findings.NoCommit, "It has never committed, so only a broken record or a crash loop pages."},
		{"sink", findings.CaughtUp, "It commits about every 10 minutes, so a hang pages after 31 minutes."},
		{"test-1", findings.Excluded, `excluded by the pattern "test-*" of groups.exclude`},
	} {
		if w := got[i]; w.Group != want.group || w.State != want.state || !strings.Contains(w.Pages, want.pages) {
			t.Errorf("entry %d is %+v, want %+v", i, w, want)
		}
	}
	if *got[2].Lag != 50_000 || *got[2].LagSeconds != 90 || got[1].Lag != nil {
		t.Errorf("lags: %+v", got[1:3])
	}
	wantIn(t, text("/?q=slow", source), "No finding matches the filter.", "<dd>50,000</dd>", "Lag alone never pages")
	wantIn(t, text("/?q=slwo", source), "nothing that is watched does")
}

func TestWatchedSaysWhyASinkThatFillsItsBatchIsQuiet(t *testing.T) {
	sink := group("sink", 40, func(t *stall.Topic) {
		t.Partitions = []stall.Partition{{Stall: &stall.Stall{Cause: stall.Slow, Excuse: stall.FillingBatch, UsualCommit: 1000}}}
	})
	wantIn(t, watchedJSON(t, estate(cluster(), sink))[0].Pages, "at least 1,000 records at once, and fewer are waiting")
}

func TestTheOfferedLinesLoadAndMatchOnlyTheirGroup(t *testing.T) {
	for _, name := range append([]string{"billing", "${HOME}", "/a/", "null", "a\nb", "# x: y"}, awkwardNames[1:]...) {
		setting := watchedJSON(t, estate(cluster(), group(name, 0, unknownHabit)))[0].Setting
		file := filepath.Join(t.TempDir(), "config.yml")
		if err := os.WriteFile(file, []byte("kafka:\n  - brokers: [kafka:9092]\n    "+strings.ReplaceAll(setting, "\n", "\n    ")), 0o600); err != nil {
			t.Fatal(err)
		}
		cli := kingpin.New("test", "")
		flags := config.AddFlags(cli)
		kingpin.MustParse(cli.Parse([]string{"--config.file=" + file}))
		cfg, err := flags.Load()
		if err != nil {
			t.Fatalf("%s: %v", setting, err)
		}
		if o := cfg.Kafka[0].Overrides[0]; !o.Matches(name, "orders") || o.Matches(name+"2", "orders") || *o.StallAfter != 16*time.Minute || !*o.AlwaysOn {
			t.Errorf("%s gives %+v", setting, o)
		}
	}
}

func TestTheLagIsPlottedOverHalfAnHour(t *testing.T) {
	source := cluster()
	for poll := range int64(200) {
		source = after(source, 15*time.Second, estate(cluster(), group("billing", 1000-poll, nil)))
	}
	wantIn(t, text("/watched", source), "lag, last 29m45s", "peak\u00a0920", "<dd>801</dd>")
}

func tenThousandGroups() findings.Source {
	groups := make([]stall.Group, 10_000)
	for i := range groups {
		groups[i] = group(fmt.Sprintf("group-%04d", i), 0, nil)
	}
	return estate(cluster(), groups...)
}

func TestWatchedIsPagedAndLosesNoGroup(t *testing.T) {
	source := tenThousandGroups()
	page := text("/watched?page=100", source)
	if names := regexp.MustCompile(`<dd>(group-\d+)`).FindAllStringSubmatch(page, -1); len(names) != 100 || names[0][1] != "group-9900" || len(page) > 200_000 {
		t.Errorf("%d bytes, with %d groups", len(page), len(names))
	}
	wantIn(t, page, "9,901 to 10,000 of 10,000")
	if all := watchedJSON(t, source); len(all) != 10_000 {
		t.Errorf("the JSON has %d groups", len(all))
	}
}

// BenchmarkWatched10000Groups compares what a poll spends on findings, plots included, with what a request spends.
func BenchmarkWatched10000Groups(b *testing.B) {
	source := tenThousandGroups()
	b.Run("poll", func(b *testing.B) {
		last := cluster()
		for b.Loop() {
			last = after(last, time.Second, source)
		}
	})
	b.Run("page", func(b *testing.B) {
		for b.Loop() {
			get("/watched", source)
		}
	})
}

func TestAConnectorIsWatchedAndItsFailureEnds(t *testing.T) {
	poll := func(state snapshot.ConnectorState) findings.Source {
		source := estate(cluster(), group("connect-archive", 0, nil))
		connectors := []connect.Connector{{Name: "archive", Group: "connect-archive", State: state, Tasks: []int{0}}, {Name: "cdc", State: snapshot.ConnectorRunning}}
		source.AddKafkaConnectors(nil, connect.Verdicts{Complete: true, Connectors: connectors}, stall.Verdicts{})
		return source
	}
	failed := after(cluster(), time.Hour, poll(snapshot.ConnectorFailed))
	if page := text("/watched?q=critical", failed); strings.Count(page, ">Connector failed</a>") != 2 || strings.Contains(page, "cdc") {
		t.Errorf("want the sink and its group in:\n%s", page)
	}
	wantIn(t, text("/watched?q=cdc", failed), "running", "A failed task pages", "a task that hangs raises nothing")
	const address = "/findings/KafkaConnectorFailed?broker_cluster=main&connector="
	mended := after(failed, time.Minute, poll(snapshot.ConnectorRunning))
	wantIn(t, text(address+"archive", mended), "This incident is over", "The connector was running then")
	wantIn(t, text(address+"archiv", mended), "Not watched")
}
