package lab

import (
	"strings"
	"testing"
)

func TestSchemaCheck(t *testing.T) {
	schema := Schema{"lag": {"topic"}, "depth": {"queue"}, "held:lag": {"topic"}}
	for _, c := range []struct{ query, reads, want string }{
		{query: `topk(5, sum by (topic) (rate(lag{job=~"$job", topic!="a\"b{x}"}[$__rate_interval] offset 1m))) > 1e3 # no metric`, reads: "topic"},
		{query: `held:lag * on (job) group_left (queue) depth unless lag`},
		{query: `sum by (name) (label_replace(lag, "name", "$1", "topic", "(.*)"))`, reads: "name"},
		{query: `lag or lags`, want: "no metric is named lags"},
		{query: `depth + lag{queue="q"}`, want: "lag has no label queue"},
		{query: `max without (queue) (lag)`, want: "the query has no label queue"},
		{query: `lag`, reads: "queue", want: "the query has no label queue"},
	} {
		got := ""
		if err := schema.Check(c.query, strings.Fields(c.reads)...); err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.query, got, c.want)
		}
	}
}
