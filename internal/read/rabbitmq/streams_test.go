package rabbitmq_test

import (
	"net/http"
	"reflect"
	"sync/atomic"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/read/rabbitmq"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func TestTheStreamProtocolsConsumersTakeOneRequestAPoll(t *testing.T) {
	const hung = `[{"connection_details":{"name":"10.0.0.7:48960 -> 10.0.0.1:5552","peer_host":"10.0.0.7"},"consumed":45,"credits":5,"offset_lag":70,
		"queue":{"name":"a","vhost":"/"},"subscription_id":3}]`
	for status, want := range map[int][]snapshot.Holder{
		http.StatusOK: {{
			Channel: "10.0.0.7:48960 -> 10.0.0.1:5552 (3)", Connection: "10.0.0.7:48960 -> 10.0.0.1:5552", Host: "10.0.0.7",
			Offsets: &snapshot.StreamOffsets{Consumed: 45, Lag: 70, Credits: 5},
		}},
		http.StatusNotFound:   nil, // the plugin is off
		http.StatusBadGateway: nil,
	} {
		var requests atomic.Int64
		server := serveStandIn(t, map[string]http.HandlerFunc{
			"queues":    answer(200, `[{"vhost":"/","name":"a","type":"stream","messages":90},{"vhost":"/","name":"b","type":"stream","messages":0}]`),
			"consumers": func(w http.ResponseWriter, req *http.Request) { requests.Add(1); answer(status, hung)(w, req) },
		})
		reader, err := rabbitmq.New(configFor(server.Listener.Addr().String(), "user", "hunter2"))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(reader.Close)
		for range 2 {
			reader.Read(t.Context())
			other, _ := reader.Holders(t.Context(), snapshot.QueueID{VHost: "/", Name: "b"})
			got, ok := reader.Holders(t.Context(), snapshot.QueueID{VHost: "/", Name: "a"})
			if ok == (status == http.StatusBadGateway) || !reflect.DeepEqual(got, want) || len(other) > 0 {
				t.Errorf("HTTP %d: got %+v, %t, and for the other stream %+v", status, got, ok, other)
			}
		}
		if status != http.StatusBadGateway && requests.Load() != 2 {
			t.Errorf("HTTP %d: %d requests in 2 polls", status, requests.Load())
		}
	}
}
