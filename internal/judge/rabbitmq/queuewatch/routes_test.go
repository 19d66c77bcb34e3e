package queuewatch

import "testing"

// The queue "work" is bound with the key "created", and dead-letters to the exchange "dead" with each message's own key.
func TestRoutesEveryKey(t *testing.T) {
	for name, c := range map[string]struct {
		kind     string
		bindings []string
		want     bool
	}{
		"a fanout":                  {"fanout", []string{"", "attic"}, true},
		"a topic that takes all":    {"topic", []string{"#", "attic"}, true},
		"both keys are bound":       {"direct", []string{"work", "attic", "created", "attic"}, true},
		"only its name is bound":    {"direct", []string{"work", "attic"}, false},
		"only its binding's key is": {"direct", []string{"created", "attic"}, false},
		"the headers decide":        {"headers", []string{"", "attic"}, false},
	} {
		cluster := newCluster()
		cluster.exchange("main", "direct", "created", "work")
		cluster.exchange("dead", c.kind, c.bindings...)
		cluster.queue("work", consumed, via("dead"))
		cluster.queue("attic")
		if cluster.poll(0); cluster.verdict("work").RoutesEveryKey != c.want {
			t.Errorf("%s: want %t", name, c.want)
		}
	}
}
