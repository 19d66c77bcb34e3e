package rabbitmq

import (
	"slices"
	"testing"
)

func TestClusterNames(t *testing.T) {
	for _, c := range []struct{ given, by, other, same, foreign string }{
		{"rabbit@a", "rabbit@a", "rabbit@b", "rabbit@b", "rabbit@c"},
		{"rabbit@mq-0.prod.svc", "rabbit@mq-0", "rabbit@mq-1", "rabbit@mq-1.prod.svc", "rabbit@mq-1.staging.svc"},
		{"rabbit@mq-0", "rabbit@mq-0.prod", "rabbit@mq-1.prod", "rabbit@mq-1", "rabbit@mq-1.staging"},
		{"one@laptop", "one@localhost", "two@localhost", "two@laptop", "two@server"},
		{"rabbit-prod", "rabbit@a", "rabbit2@a", "rabbit-prod", "rabbit2-prod"},
	} {
		if got := clusterNames(c.given, c.by, []string{c.by, c.other}); !slices.Contains(got, c.same) || slices.Contains(got, c.foreign) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
