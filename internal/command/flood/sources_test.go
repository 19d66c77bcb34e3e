package flood

import (
	"strings"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func TestKnownSources(t *testing.T) {
	reads := []snapshot.GroupTopic{{Topic: &snapshot.Topic{Name: "invoices"}}, {Topic: &snapshot.Topic{Name: "orders"}}}
	snap := &snapshot.Kafka{
		Topics:     []snapshot.Topic{{Name: "invoices"}, {Name: "orders"}, {Name: "payouts"}},
		GroupNames: []string{"billing", "connect-s3", "orders"},
		Groups:     []snapshot.Group{{Name: "billing", Topics: reads}, {Name: "connect-s3", Topics: reads[:1]}, {Name: "orders", Topics: reads}},
	}
	configured := []config.DeadLetterSource{{Topic: "failures", Source: "payouts"}}
	for deadLetters, want := range map[string]string{
		"orders.DLT": "orders", "error.orders.billing": "orders", "billing-dlq": "invoices orders", "dlq-s3": "invoices", "failures": "payouts", "dlq": "",
	} {
		if got := strings.Join(KnownSources(deadLetters, configured, snap), " "); got != want {
			t.Errorf("%s: got %q, want %q", deadLetters, got, want)
		}
	}
}
