package report_test

import (
	"html"
	"strings"
	"testing"
	"time"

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

// waiting is a poll in which billing has records waiting, and no verdict yet.
func waiting(source findings.Source) findings.Source {
	topic := stall.Topic{Name: "orders", Rule: stall.Rule{StallAfter: 2 * time.Minute}, Undecided: 1, HasLag: true, Lag: 6}
	group := stall.Group{Name: "billing", Topics: []stall.Topic{topic}}
	source.AddKafka(nil, stall.Verdicts{Complete: true, Groups: []stall.Group{group}}, nil)
	return source
}

func TestAFindingsAddressSaysWhatBecameOfIt(t *testing.T) {
	started := cluster()
	started.FirstRead = noon
	stuck := after(started, time.Hour, cluster(poisoned(3)))
	down := after(stuck, time.Minute, troubled(false, refusal))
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
		"another cause":         {after(stuck, time.Minute, cluster(stopped)), "warning", []string{"is going on"}, report.StatusWarning},
		"mended":                {after(stuck, time.Minute, cluster()), "healthy", []string{"is over"}, report.StatusHealthy},
		"the broker is down":    {after(down, 3*time.Hour, troubled(false, refusal)), "unknown", []string{"Last seen", "it is not JSON", "runbooks/PoisonwatchSourceDown"}, report.StatusUnknown},
		"its topic is refused":  {after(stuck, time.Minute, troubled(true, refusal)), "unknown", []string{"Last seen", "runbooks/PoisonwatchSourceIncomplete"}, report.StatusUnknown},
		"only another is":       {after(stuck, time.Minute, waiting(troubled(true, refusal))), "healthy", []string{"is over"}, report.StatusUnknown},
		"mended in the outage":  {after(down, time.Minute, cluster()), "healthy", []string{"is over"}, report.StatusHealthy},
		"just after a restart":  {after(started, time.Minute, waiting(cluster())), "unknown", []string{"Cannot tell yet"}, report.StatusUnknown},
		"a wait, long after it": {after(started, time.Hour, waiting(cluster())), "healthy", []string{"is over"}, report.StatusHealthy},
		"another cluster":       {troubled(true, refusal), "unknown", []string{"does not watch"}, report.StatusUnknown},
	} {
		t.Run(name, func(t *testing.T) {
			wantIn(t, text(billingAddress, c.source), append(c.texts, `id="status" class="banner `+c.tone, "</html>")...)
			wantIn(t, text("/", c.source), `id="status" class="banner `+string(c.status), "</html>")
		})
	}
	wantIn(t, text("/", down), "Last seen", "billing does not move", "runbooks/PoisonwatchSourceDown")
	wantIn(t, text("/api/v1/findings", down), `"findings":[],"last_seen":[{`)
	wantIn(t, text("/findings/KafkaConsumerFallingBehind?broker_cluster=main&consumergroup=billing&topic=orders", stuck), "Only Prometheus", "Related findings")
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
	wantIn(t, text("/findings/KafkaPartitionStalled?broker_cluster=main&consumergroup=billing&page=10", source), "1000 partitions", "orders:999", "</html>")

	var table strings.Builder
	if err := report.Summarize(noon, []findings.Source{source}).WriteTable(&table, time.Minute); err != nil {
		t.Fatal(err)
	}
	wantIn(t, table.String(), "partition 3: it is not JSON", "999 more partitions of this group: orders:1")
	if lines := strings.Count(table.String(), "\n"); lines > 15 {
		t.Errorf("the table has %d lines", lines)
	}

	for query, cards := range map[string]int{"partition+30": 1, "Partition+0": 2, "not+JSON": 1, "partition+1000": 0, "other+MOVE": 1} {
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
