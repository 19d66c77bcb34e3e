package findings

import (
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/record/culprit"
)

func TestStallsAreRelatedOnlyByATopicOrAStart(t *testing.T) {
	stall := func(topic string, minute int) *Finding {
		return &Finding{Alert: alerts.KafkaPartitionStalled.Name, Subject: Subject{Topic: topic}, Since: time.Unix(int64(60*minute), 0)}
	}
	poisoned, foundStuck := stall("parcels", 0), stall("parcels", 0)
	poisoned.Culprit, foundStuck.StartUnknown = &culprit.Evidence{Confidence: culprit.Strong}, true
	for name, c := range map[string]struct {
		other *Finding
		want  string
	}{
		"unrelated":               {stall("parcels", 2), ""},
		"the same topic":          {stall("orders", 30), "the same topic"},
		"the same start":          {stall("parcels", 1), "a dependency"},
		"a bad record of its own": {poisoned, ""},
		"an unknown start":        {foundStuck, ""},
	} {
		first := stall("orders", 0)
		if got := companyOf([]*Finding{first, c.other})[first]; !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestNoTwoGroupsShareASavedFile(t *testing.T) {
	seen := map[string]bool{}
	for _, group := range []string{"billing", "a/b", "a_b", "a b", "../up", "-rf", strings.Repeat("x", 300), strings.Repeat("x", 301)} {
		name := SaveName(group, strings.Repeat("t", 249), 9999, 1<<40)
		if seen[name] || len(name) > 255 || strings.ContainsAny(name, "/ ") || strings.ContainsAny(name[:1], ".-") {
			t.Errorf("%q has the file %q", group, name)
		}
		seen[name] = true
	}
}
