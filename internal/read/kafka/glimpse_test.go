package kafka_test

import (
	"slices"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/read/kafka"
)

func TestAGlimpseNamesAKnownTopicOnce(t *testing.T) {
	t.Parallel()
	broker, err := lab.StartKafka()
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	if _, err := broker.StageHealthy("billing", "orders"); err != nil {
		t.Fatal(err)
	}
	reader, err := kafka.NewReader(config.DefaultKafka(broker.Addr()))
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()

	reader.Read(t.Context())
	reader.Glimpse(t.Context(), []string{"billing"})
	glimpses := reader.Read(t.Context()).Groups[0].Glimpses
	if len(glimpses) != 1 || !slices.Equal(glimpses[0].Topics, []string{"orders"}) {
		t.Errorf("got %+v, want one glimpse of the topic orders", glimpses)
	}
}
