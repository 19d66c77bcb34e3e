package report_test

import (
	"fmt"
	"html"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
	"github.com/poisonwatch/poisonwatch/internal/serve/report"
)

const billingAddress = "/findings/KafkaPartitionStalled?broker_cluster=main&consumergroup=billing&topic=orders&partition=3"

func poisoned(partition int32) findings.Finding {
	f := stalled(findings.Critical, "billing", partition)
	f.Cause = "blocked"
	f.Culprit = &culprit.Evidence{Topic: "orders", Partition: 3, Offset: 5, Confidence: culprit.Strong, Reason: culprit.Malformed, Detail: "it is not JSON"}
	f.Advice, f.WayOut = findings.Skip, []findings.Step{{Text: "Skip the record.", Command: []string{"poisonwatch", "skip", "--offset=5"}}}
	return f
}

func text(path string, sources ...findings.Source) string {
	return html.UnescapeString(get(path, sources...).Body.String())
}

// after is a later poll of the same cluster.
func after(previous findings.Source, elapsed time.Duration, next findings.Source) findings.Source {
	next.Name, next.Health.At = previous.Name, previous.Health.At.Add(elapsed)
	next.Conclude(&previous)
	return next
}

// reading is a poll in which billing has this verdict in topic orders.
func reading(source findings.Source, topic stall.Topic) findings.Source {
	topic.Name, topic.Rule.StallAfter, topic.HasLag = "orders", 2*time.Minute, true
	source.Listing.Groups = []string{"billing"}
	source.AddKafka(nil, stall.Verdicts{Complete: true, Groups: []stall.Group{{Name: "billing", Described: true, Members: 1, Topics: []stall.Topic{topic}}}}, nil)
	return source
}

// movedOn is a poll in which billing has committed past its bad record.
func movedOn(source findings.Source) findings.Source {
	return reading(source, stall.Topic{Partitions: []stall.Partition{{Index: 3, Committed: true, LogRead: true, Commit: 11, Offset: 11}}})
}

// waiting is a poll in which billing has records waiting, and no verdict yet.
func waiting(source findings.Source) findings.Source {
	return reading(source, stall.Topic{Undecided: 1, Lag: 6, Watched: 1})
}

func TestAFindingsAddressSaysWhatBecameOfIt(t *testing.T) {
	started := cluster()
	started.FirstRead = noon
	stuck := after(started, time.Hour, cluster(poisoned(3)))
	down := after(stuck, time.Minute, troubled(false, refusal))
	mended := after(stuck, time.Minute, movedOn(cluster()))
	excluding := cluster()
	excluding.Settings.Filters.Groups.Exclude = pattern.Must("bill*")
	misspelt := cluster()
	misspelt.Listing.Groups = []string{"biling"}
	expired := reading(cluster(), stall.Topic{Partitions: []stall.Partition{{Index: 3, Committed: true, LogRead: true, Commit: 5, Offset: 11}}})
	stopped := poisoned(3)
	stopped.Alert, stopped.Severity, stopped.Cause = "KafkaConsumerStopped", findings.Warning, "no_consumer"

	for name, c := range map[string]struct {
		source findings.Source
		tone   string
		texts  []string
		status report.Status
	}{
		"going on": {stuck, "critical", []string{
			"is going on", `offset 5 of topic "orders", partition 3: it is not JSON.`, "Skip the record.", "<code>poisonwatch skip --offset=5</code>",
		}, report.StatusCritical},
		"another cause": {after(stuck, time.Minute, cluster(stopped)), "warning", []string{"is going on"}, report.StatusWarning},
		"mended": {mended, "healthy", []string{
			"is over", "From 12:00:00 UTC, 1 Mar to 13:01:00 UTC, 1 Mar: 1 hour 1 minute.", `offset 5 of topic "orders", partition 3: it is not JSON.`,
			"The commit moved from 5 to 11, past the culprit.", "poisonwatch saved", "caught up",
		}, report.StatusHealthy},
		"the morning after":     {after(mended, 20*time.Hour, movedOn(cluster())), "healthy", []string{"is over", "it is not JSON"}, report.StatusHealthy},
		"8 days later":          {after(mended, 8*24*time.Hour, movedOn(cluster())), "info", []string{"No such incident is known"}, report.StatusHealthy},
		"over, and then unread": {after(mended, time.Hour, troubled(false, refusal)), "unknown", []string{"is over", "may have come back"}, report.StatusUnknown},
		"back again":            {after(mended, time.Hour, cluster(poisoned(3))), "critical", []string{"is going on", "Earlier", "from 5 to 11"}, report.StatusCritical},
		"ended by retention":    {after(stuck, time.Minute, expired), "healthy", []string{"Retention deleted the records"}, report.StatusHealthy},
		"deleted":               {after(stuck, time.Minute, cluster()), "unknown", []string{"was not seen", "gone from the broker"}, report.StatusHealthy},
		"excluded":              {after(started, time.Hour, excluding), "unknown", []string{"Not watched", `the pattern "bill*" of groups.exclude`}, report.StatusHealthy},
		"mistyped":              {after(started, time.Hour, misspelt), "unknown", []string{"Not watched", `nearest names: "biling"`}, report.StatusHealthy},
		"the broker is down":    {after(down, 3*time.Hour, troubled(false, refusal)), "unknown", []string{"Last seen", "it is not JSON", "runbooks/PoisonwatchSourceDown"}, report.StatusUnknown},
		"its topic is refused":  {after(stuck, time.Minute, troubled(true, refusal)), "unknown", []string{"Last seen", "runbooks/PoisonwatchSourceIncomplete"}, report.StatusUnknown},
		"only another is":       {after(stuck, time.Minute, waiting(troubled(true, refusal))), "healthy", []string{"is over"}, report.StatusUnknown},
		"mended in the outage":  {after(down, time.Minute, movedOn(cluster())), "healthy", []string{"is over", "last seen at 2026-03-01 13:00 UTC"}, report.StatusHealthy},
		"just after a restart":  {after(started, time.Minute, waiting(cluster())), "unknown", []string{"Cannot tell yet"}, report.StatusUnknown},
		"a wait, long after it": {after(started, time.Hour, waiting(cluster())), "info", []string{"No such incident is known"}, report.StatusHealthy},
		"another cluster":       {troubled(true, refusal), "unknown", []string{"does not watch"}, report.StatusUnknown},
	} {
		t.Run(name, func(t *testing.T) {
			wantIn(t, text(billingAddress, c.source), append(c.texts, `id="status" class="banner `+c.tone, "</html>")...)
			wantIn(t, text("/", c.source), `id="status" class="banner `+string(c.status), "</html>")
		})
	}
	wantIn(t, text("/", down), "Last seen", "billing does not move", "runbooks/PoisonwatchSourceDown")
	wantIn(t, text("/api/v1/findings", down), `"findings":[],"last_seen":[{`)
	wantIn(t, text("/findings/KafkaConsumerFallingBehind?broker_cluster=main&consumergroup=billing&topic=orders", movedOn(stuck)), "Only Prometheus", "Related findings")
	wantIn(t, text("/", mended), "Ended in the last 7 days", "it is not JSON")
	wantIn(t, text("/api/v1/findings", mended), `"findings":[],"ended":[{`, `"ended":"2026-03-01T13:01:00Z"`, `"culprit":{`)
	if page := text(billingAddress, mended); strings.Contains(page, "poisonwatch skip") {
		t.Error("an incident that is over still offers its skip")
	}
}

func TestASlowConsumerIsNotGreenIfItMayHaveHungBeforeTheExporterMetIt(t *testing.T) {
	for since, want := range map[time.Duration]report.Status{0: report.StatusUnknown, time.Minute: report.StatusHealthy} {
		source := cluster()
		source.FirstRead, source.Health.At = noon, noon.Add(10*time.Minute)
		topic := stall.Topic{
			Name: "orders", Rule: stall.Rule{StallAfter: 2 * time.Minute}, Notable: true,
			Partitions: []stall.Partition{{Stall: &stall.Stall{Cause: stall.Slow, Since: noon.Add(since), StartUnknown: since == 0, Patience: 16 * time.Minute}}},
		}
		source.AddKafka(nil, stall.Verdicts{Groups: []stall.Group{{Name: "billing", Topics: []stall.Topic{topic}}}}, nil)
		if got := report.Summarize(noon, []findings.Source{source}).Status(); got != want {
			t.Errorf("a wait that began %s after the start gives %s, want %s", since, got, want)
		}
	}
}

func TestAGroupsPartitionsAreOneCard(t *testing.T) {
	source := cluster(stalled(findings.Critical, "other", 0))
	for partition := range int32(1000) {
		f := poisoned(partition)
		if partition != 3 {
			f.Culprit = nil
		}
		source.Findings = append(source.Findings, f)
	}
	page := text("/", source)
	wantIn(t, page, "999 more partitions", "<dt>partition</dt> <dd>3</dd>")
	if cards := strings.Count(page, "<article"); cards != 2 {
		t.Errorf("%d cards, want one for each group", cards)
	}
	wantIn(t, text("/findings/KafkaPartitionStalled?broker_cluster=main&consumergroup=billing&page=10", source), "1,000 partitions", "orders:999", "</html>")

	var table strings.Builder
	if err := report.Summarize(noon, []findings.Source{source}).WriteTable(&table, time.Minute); err != nil {
		t.Fatal(err)
	}
	wantIn(t, table.String(), "partition 3: it is not JSON", "999 more partitions of this group: orders:1")
	if lines := strings.Count(table.String(), "\n"); lines > 15 {
		t.Errorf("the table has %d lines", lines)
	}

	for query, cards := range map[string]int{
		"partition+30": 1, "Partition+0": 2, "not+JSON": 1, "partition+1000": 0, "other+MOVE": 1,
		"orders:1": 1, "%22other+does+not%22": 1, "%E2%80%9Cother+does%E2%80%9D": 1, "%22does+other%22": 0, "info": 0, "kafkapartitionstalled+other": 1,
	} {
		page := text("/?q="+query, source)
		if got := strings.Count(page, "<article"); got != cards || strings.Contains(page, "more partition") {
			t.Errorf("%s gives %d cards, want %d of one partition each", query, got, cards)
		}
	}
}

func TestARunbookIsFilledInOnlyAsFarAsTheEvidenceGoes(t *testing.T) {
	path := strings.Replace(billingAddress, "findings", "runbooks", 1)
	skippable, heldUp, committedPast := poisoned(3), poisoned(3), poisoned(3)
	heldUp.Culprit.Topic, heldUp.Culprit.Partition, heldUp.Culprit.Offset = "refunds", 1, 70
	committedPast.Culprit.Behind, committedPast.Advice = -1, findings.Restart
	for want, f := range map[string]findings.Finding{
		`<code>skip orders:3 5</code><button`:     skippable,
		`<code>skip orders:3 OFFSET</code></div>`: committedPast,
		`<code>skip refunds:1 70</code><button`:   heldUp,
	} {
		source := cluster(f)
		source.Settings.Flags = []string{"--config.file=/etc/a b.yml"}
		page := text(path, source)
		wantIn(t, page, want, "<code>poisonwatch explain '--config.file=/etc/a b.yml' --group=billing</code><button", "Back to the finding", "For this incident:</b> Skip the record.")
		// A finding cannot know these two.
		wantIn(t, page, "<code>--command-config FILE</code>", "--topic=OTHER_TOPIC</code>.")
	}
}

func TestATallyLeadsToTheCardsThatItCounts(t *testing.T) {
	slow, mentions := stalled(findings.Info, "sink", 0), stalled(findings.Critical, "userinfo", 0)
	slow.Title, mentions.Title = "Slow consumer", "Consumer down"
	source := cluster(stalled(findings.Critical, "billing", 0), slow, mentions)
	links := regexp.MustCompile(`id="tally-.*?href="(.*?)"`).FindAllStringSubmatch(text("/", source), -1)
	for i, want := range []string{"billing", "userinfo", "sink"} {
		page := text("/"+links[i][1], source)
		if wantIn(t, page, want+" does not move"); strings.Count(page, "<article") != 1 {
			t.Errorf("%s shows %d cards", links[i][1], strings.Count(page, "<article"))
		}
	}
	if page := text("/?q=info", source); strings.Contains(page, "userinfo") || !strings.Contains(page, "sink") {
		t.Error("info does not ask for the severity")
	}
}

func TestAHealthySinksCardIsSteady(t *testing.T) {
	pausing := func(since time.Time) findings.Source {
		wait := &stall.Stall{Cause: stall.Slow, Since: since, Patience: time.Hour}
		return reading(cluster(), stall.Topic{Notable: true, Partitions: []stall.Partition{{Index: 3, Stall: wait}}})
	}
	polls := []findings.Source{after(cluster(), time.Hour, pausing(noon.Add(55*time.Minute)))}
	for _, next := range []findings.Source{movedOn(cluster()), waiting(cluster()), pausing(noon.Add(time.Hour))} {
		polls = append(polls, after(polls[len(polls)-1], time.Minute, next))
	}
	cardID := regexp.MustCompile(`<article id="(.*?)"`)
	for i, poll := range polls {
		poll.FirstRead = noon
		if got, want := cardID.FindAllString(text("/", poll), -1), cardID.FindString(text("/", polls[0])); len(got) != 1 || got[0] != want {
			t.Errorf("poll %d has the cards %q, want %q", i, got, want)
		}
		wantIn(t, text(billingAddress, poll), "<h1>No such incident is known", "Slow consumer")
	}
	if page := text("/", after(polls[1], time.Hour, movedOn(cluster()))); strings.Contains(page, "<article") {
		t.Error("the card stays although the consumer pauses no more")
	}
}

func TestCheckLeadsWithTheWorstAndFitsAScreen(t *testing.T) {
	source := cluster(stalled(findings.Warning, "stopped", 0))
	for i := range 47 {
		source.Findings = append(source.Findings, stalled(findings.Suspect, fmt.Sprintf("healthy-sink-%02d", i), 0))
	}
	for group, age := range map[string]time.Duration{"a-lately-broken": time.Minute, "z-long-broken": 20 * time.Minute} {
		f := poisoned(3)
		f.Severity, f.Group, f.WrittenAt = findings.Suspect, group, noon.Add(-age)
		source.Findings = append(source.Findings, f)
	}
	var table strings.Builder
	if err := report.Summarize(noon, []findings.Source{source}).WriteTable(&table, time.Minute); err != nil {
		t.Fatal(err)
	}
	order := regexp.MustCompile(`(?s)z-long-broken.*a-lately-broken.*stopped.*healthy-sink-00.*46 more: healthy-sink-01, .*49 suspects`)
	if !order.MatchString(table.String()) || strings.Count(table.String(), "\n") > 32 {
		t.Errorf("got\n%s", &table)
	}
}

func TestARunbookKeepsTheNames(t *testing.T) {
	const onward = `href="KafkaConsumerStuck.md?broker_cluster=main&consumergroup=billing&topic=orders&partition=3#meaning"`
	wantIn(t, text(strings.Replace(billingAddress, "findings", "runbooks", 1), cluster()), onward)
	// A notification's link has none.
	wantIn(t, text("/runbooks/KafkaPartitionStalled", cluster(poisoned(3))), onward, "--group=billing")
	wantIn(t, text("/runbooks/KafkaPartitionStalled", cluster(poisoned(3), stalled(findings.Critical, "other", 0))), "--group=GROUP", "Choose an open incident", "consumergroup=other")
}

func TestWithoutItsExporterOrItsBrokerThePageGivesACommandThatRuns(t *testing.T) {
	frozen, fine := troubled(false, refusal), cluster()
	frozen.Settings.Flags, fine.Settings.Flags = []string{"--config.file=/c.yml", "--cluster=other"}, []string{"--config.file=/c.yml", "--cluster=main"}
	wantIn(t, text("/", frozen, fine), "<code>poisonwatch check --config.file=/c.yml</code>", "<code>poisonwatch check --config.file=/c.yml --cluster=other --watch=5s</code>")
}

func TestAnIncidentsReplayKeepsItsStartInTheRunbookAndAfterItsEnd(t *testing.T) {
	const replay = "--topic=orders --since=2026-03-01T12:00:00Z</code>"
	f := poisoned(3)
	f.WayOut = []findings.Step{{Text: "Send them back.", Command: []string{"poisonwatch", "replay", "--topic=orders", "--since=2026-03-01T12:00:00Z"}}}
	open := after(cluster(), time.Hour, cluster(f))
	for _, source := range []findings.Source{open, after(open, time.Hour, movedOn(cluster()))} {
		wantIn(t, text(billingAddress, source), replay)
		wantIn(t, text(strings.Replace(billingAddress, "findings", "runbooks", 1), source), replay, "--topic=OTHER_TOPIC</code>")
	}
}
