package explain

import (
	"strings"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
)

func TestAReplayCommandSaysWhatElseItSelects(t *testing.T) {
	rows := []struct {
		class, source string
		count         int
		want          string
	}{
		{"a.Bad", "orders", 1000, ""},
		{"a.Slow", "mail", 200, ""},
		{"", "orders", 30, "1,000"},
		{"a.Slow", "", 4, "200"},
		{"", "", 3, "1,234"},
	}
	var sorter flood.Sorter
	for _, row := range rows {
		for range row.count {
			sorter.Add(flood.Letter{Class: row.class, Source: row.source})
		}
	}
	var sorted Flood
	sorted.setGroups(&sorter, ReplayLine{})
	for i, row := range rows {
		_, rest, _ := strings.Cut(sorted.Groups[i].Advice, "also selects ")
		if got, _, _ := strings.Cut(rest, " "); got != row.want {
			t.Errorf("%q from %q: also selects %q, want %q", row.class, row.source, got, row.want)
		}
	}
}
