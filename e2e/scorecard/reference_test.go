package scorecard

//go:generate go test -run=TestRowReference . -write-reference

import (
	"fmt"
	"strings"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/dev/reference"
)

const rowsPreface = "# The scorecard's stories\n\n" +
	"This is what each story should bring, and not the result of a run. Times are minutes and seconds from the start of the incident.\n" +
	"\"No page\" allows a ticket. Each RabbitMQ story is counted once, though nearly all run again on three nodes as `NAME@cluster`. Some also run without the management statistics, with `@plain` added.\n"

func TestRowReferenceIsCurrent(t *testing.T) {
	page := rowsPreface + storyTable("Kafka", kafkaRows) + storyTable("RabbitMQ", rabbitMQRows)
	reference.Keep(t, "../../docs/reference/scorecard.md", "e2e/scorecard/*_rows_test.go", page)
}

func storyTable(title string, rows []row) string {
	var table strings.Builder
	incidents := 0
	for _, r := range rows {
		incidents += count(r.want.least != silence)
		table.WriteString(reference.Row("`"+r.name+"`", r.storyWithNote(), r.want.String()))
	}
	totals := fmt.Sprintf("\n## %s\n\n%d stories: %d incidents, and %d healthy look-alikes.\n", title, len(rows), incidents, len(rows)-incidents)
	return totals + reference.Head("Row", "What happens", "Should arrive") + table.String()
}
