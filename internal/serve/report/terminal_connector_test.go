package report

import (
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/findings"
)

func TestCheckDoesNotLeadBackToItself(t *testing.T) {
	failed := findings.Finding{
		Severity: findings.Critical, Alert: "KafkaConnectorFailed", Command: []string{"poisonwatch", "check"},
		WayOut: []findings.Step{{Text: "Mend it.", Command: []string{"curl", "http://a:8083/restart"}}},
	}
	var out strings.Builder
	summary := Summary{findings: []sourced{{Finding: &failed, Source: &findings.Source{}}}}
	if err := summary.WriteTable(&out, time.Minute); err != nil || !strings.Contains(out.String(), "Mend it.\n          Next: curl http://a:8083/restart\n") {
		t.Errorf("got %v:\n%s", err, &out)
	}
}
