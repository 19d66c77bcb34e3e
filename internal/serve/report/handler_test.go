package report_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/findings"
	"github.com/poisonwatch/poisonwatch/internal/serve/report"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

var (
	noon     = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	refusal  = snapshot.Problem{Kind: snapshot.Permission, What: `topic "orders"`, Cause: "refused", Fix: "grant Describe on the topic"}
	runbooks = fstest.MapFS{"KafkaPartitionStalled.md": {Data: []byte("# Stalled\n\nA restart **does not** help. <script> See [another](KafkaConsumerStuck.md#meaning).\n\n" +
		"Run `poisonwatch explain --kafka.broker=ADDRESS --group=GROUP`.\n\n```sh\nskip TOPIC:PARTITION OFFSET\n```\n\n" +
		"Log in with `--command-config FILE`, and run `poisonwatch replay --kafka.broker=ADDRESS --topic=OTHER_TOPIC`.\n" +
		"Or `poisonwatch replay --kafka.broker=ADDRESS --topic=TOPIC`.\n")}}
)

func stalled(severity findings.Severity, group string, partition int32) findings.Finding {
	return findings.Finding{
		Severity: severity, Alert: "KafkaPartitionStalled", Title: "Partition stalled",
		Subject:  findings.Subject{Group: group, Topic: "orders", Partition: &partition, Offset: new(int64(5))},
		Evidence: group + " does not move.", Since: noon,
		Command: []string{"poisonwatch", "explain", "--group=" + group},
		History: findings.History{Label: "lag", Points: []snapshot.Point{{At: noon, Value: 0}, {At: noon.Add(time.Minute), Value: 6}}},
	}
}

func cluster(found ...findings.Finding) findings.Source {
	return findings.Source{System: "kafka", Name: "main", Health: snapshot.Health{At: noon, Up: true}, Findings: found}
}

func troubled(up bool, problem snapshot.Problem) findings.Source {
	return findings.Source{System: "kafka", Name: "other", Health: snapshot.Health{At: noon, Up: up, Problems: []snapshot.Problem{problem}}}
}

func site(sources func() []findings.Source) http.Handler {
	return report.Site{Runbooks: runbooks, Now: func() ([]findings.Source, config.Links) { return sources(), config.Links{} }}.Handler()
}

func get(path string, sources ...findings.Source) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	site(func() []findings.Source { return sources }).ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
	return response
}

func wantIn(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%.3000s", want, text)
		}
	}
}

func TestEveryViewGivesTheSameVerdict(t *testing.T) {
	with := func(severity findings.Severity) findings.Source { return cluster(stalled(severity, "billing", 0)) }
	optional := refusal
	optional.Optional = true
	for _, c := range []struct {
		sources  []findings.Source
		status   report.Status
		headline string
	}{
		{[]findings.Source{cluster()}, report.StatusHealthy, "Nothing wrong"},
		{[]findings.Source{with(findings.Info), troubled(true, optional)}, report.StatusHealthy, "Nothing wrong"},
		{[]findings.Source{with(findings.Suspect)}, report.StatusWarning, "1 suspect"},
		{[]findings.Source{with(findings.Warning), with(findings.Critical), with(findings.Warning)}, report.StatusCritical, "1 critical, 2 warnings"},
		{[]findings.Source{{System: "kafka", Name: "unpolled"}}, report.StatusUnknown, "Cannot see"},
		{[]findings.Source{troubled(false, refusal)}, report.StatusUnknown, "Cannot see"},
		{[]findings.Source{troubled(true, refusal)}, report.StatusUnknown, "Cannot see everything"},
		{[]findings.Source{with(findings.Warning), troubled(false, refusal)}, report.StatusUnknown, "1 warning, and cannot see everything"},
		{[]findings.Source{with(findings.Critical), troubled(false, refusal)}, report.StatusCritical, "1 critical, and cannot see everything"},
	} {
		wantIn(t, get("/", c.sources...).Body.String(), `class="banner `+string(c.status), "<h1>"+c.headline+"</h1>")
		wantIn(t, get("/api/v1/findings", c.sources...).Body.String(), `"status":"`+string(c.status))
		var table strings.Builder
		if err := report.Summarize(noon, c.sources).WriteTable(&table, time.Minute); err != nil {
			t.Fatal(err)
		}
		wantIn(t, table.String(), "\n"+c.headline+". Watched for 1m.\n")
	}
}

func TestJSONFields(t *testing.T) {
	source := cluster(stalled(findings.Critical, "a b", 0))
	source.Took, source.Watching, source.Health.Problems = time.Second/2, "1 group", []snapshot.Problem{refusal}
	source.Discovered = []findings.Discovered{{Subject: findings.Subject{Topic: "orders.DLT"}, Reason: "by name", Sources: []string{"orders"}}}
	var got strings.Builder
	if err := report.Summarize(noon, []findings.Source{source, {System: "rabbitmq", Name: "new"}}).WriteJSON(&got); err != nil {
		t.Fatal(err)
	}
	want := regexp.MustCompile(`\n\t+`).ReplaceAllString(`{"status":"critical","time":"2026-03-01T12:00:00Z","findings":[
		{"system":"kafka","broker_cluster":"main","severity":"critical","alert":"KafkaPartitionStalled","title":"Partition stalled",
		"consumergroup":"a b","topic":"orders","partition":0,"offset":5,"evidence":"a b does not move.","since":"2026-03-01T12:00:00Z",
		"history":{"label":"lag","points":[{"at":"2026-03-01T12:00:00Z","value":0},{"at":"2026-03-01T12:01:00Z","value":6}]},
		"runbook":"runbooks/KafkaPartitionStalled","command":"poisonwatch explain '--group=a b'",
		"url":"findings/KafkaPartitionStalled?broker_cluster=main\u0026consumergroup=a+b\u0026topic=orders\u0026partition=0"}],"ended":[],"sources":[
		{"system":"kafka","broker_cluster":"main","up":true,"complete":false,"last_poll":"2026-03-01T12:00:00Z","poll_duration_seconds":0.5,"watching":"1 group",
		"problems":[{"kind":"permission","what":"topic \"orders\"","cause":"refused","fix":"grant Describe on the topic","optional":false}],
		"discovered":[{"topic":"orders.DLT","reason":"by name","sources":["orders"]}]},
		{"system":"rabbitmq","broker_cluster":"new","up":false,"complete":false,"problems":[],"discovered":[]}]}`, "")
	if got.String() != want+"\n" {
		t.Errorf("got\n%swant\n%s", &got, want)
	}
	wantIn(t, get("/api/v1/findings", cluster()).Body.String(), `"findings":[]`)
}

func TestPageNamesWhatItCouldNotReadAndWhatItDiscovered(t *testing.T) {
	rabbit := troubled(true, refusal)
	rabbit.System = "rabbitmq"
	rabbit.Discovered = []findings.Discovered{{Subject: findings.Subject{VHost: "shop", Queue: "graveyard"}, Reason: "a dead-letter target", Sources: []string{"work"}}}
	wantIn(t, get("/", rabbit).Body.String(), "partly read", "grant Describe on the topic", "Error queue", "graveyard", "vhost shop", "a dead-letter target", "<code>work")
}

func manyFindings() findings.Source {
	source := cluster()
	for i := range int32(9_999) {
		source.Findings = append(source.Findings, stalled(findings.Warning, fmt.Sprintf("group-%04d", i), 0))
	}
	source.Findings = append(source.Findings, stalled(findings.Critical, "Zebra", 0))
	return source
}

func TestPageStaysSmallAndLosesNoFinding(t *testing.T) {
	source := manyFindings()
	evidence := regexp.MustCompile(`<p>(\S+) does not move`)
	for path, want := range map[string]struct {
		count int
		first string
	}{
		"/":                     {100, "Zebra"},
		"/?page=nonsense":       {100, "Zebra"},
		"/?page=3":              {100, "group-0199"},
		"/?page=99999":          {100, "group-9899"},
		"/?q=+zebra+ORDERS":     {1, "Zebra"},
		"/?q=group-99&page=100": {99, "group-9900"},
	} {
		page := get(path, source).Body.String()
		shown := evidence.FindAllStringSubmatch(page, -1)
		if len(shown) != want.count || shown[0][1] != want.first || len(page) > 200_000 {
			t.Errorf("%s has %d bytes and %d findings from %q, want %v", path, len(page), len(shown), shown[:min(1, len(shown))], want)
		}
		wantIn(t, page, "1 critical, 9,999 warnings")
	}
	wantIn(t, get("/?q=nobody", source).Body.String(), "No finding matches")

	var all struct{ Findings []findings.Finding }
	if err := json.NewDecoder(get("/api/v1/findings", source).Body).Decode(&all); err != nil {
		t.Fatal(err)
	}
	if !slices.EqualFunc(all.Findings[1:], source.Findings[:9_999], func(a, b findings.Finding) bool { return a.Group == b.Group && *a.Partition == *b.Partition }) {
		t.Error("the JSON does not list every finding in order")
	}
}

func BenchmarkPageOf10000Findings(b *testing.B) {
	source := manyFindings()
	for b.Loop() {
		get("/", source)
	}
}

func TestRunbooks(t *testing.T) {
	for _, name := range []string{"KafkaPartitionStalled", "KafkaPartitionStalled.md", "kafkapartitionstalled/"} {
		page := get("/runbooks/" + name).Body.String()
		wantIn(t, page, "<h1>Stalled</h1>", "<strong>does not</strong>")
		if strings.Contains(page, "<script>") {
			t.Errorf("%s passes raw HTML", name)
		}
	}
	for path, code := range map[string]int{"/runbooks/": http.StatusOK, "/runbooks/Nothing": http.StatusNotFound} {
		response := get(path)
		wantIn(t, response.Body.String(), `href="../runbooks/KafkaPartitionStalled"`, alerts.KafkaPartitionStalled.Summary)
		if response.Code != code {
			t.Errorf("%s: HTTP %d, want %d", path, response.Code, code)
		}
	}
	if to := get("/runbooks").Header().Get("Location"); to != "runbooks/" {
		t.Errorf("/runbooks leads to %q", to)
	}
	if code := get("/elsewhere").Code; code != http.StatusNotFound {
		t.Errorf("/elsewhere: HTTP %d", code)
	}
}
