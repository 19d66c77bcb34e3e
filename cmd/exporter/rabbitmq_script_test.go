package main

import (
	"net/http"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// TestRabbitMQScripts runs check and explain on a real broker that has a full, unbounded error queue and a requeue loop.
func TestRabbitMQScripts(t *testing.T) {
	t.Parallel()
	broker := lab.NewRabbitMQ(t)
	shop := broker.VHost(t, "shop")
	shop.ErrorQueue("orders", `<script>"; rm -rf keep`, nil)
	shop.Policy("expiry", "script", lab.Table{"message-ttl": 86_400_000})
	shop.Flood("orders", 130)
	shop.Queue("mail", nil)
	t.Cleanup(shop.RequeueLoop("mail"))
	lab.Await(t, "the broker's statistics to show both", func() bool {
		var queues []struct{ Messages int }
		return broker.API(http.MethodGet, "queues/shop", nil, &queues) == nil && len(queues) == 3 && queues[0].Messages == 130 && queues[1].Messages == 1
	})
	testscript.Run(t, testscript.Params{
		Dir: "testdata/rabbitmq", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("POISONWATCH_RABBITMQ_URL", "http://"+broker.Address)
			env.Setenv("POISONWATCH_RABBITMQ_USERNAME", "guest")
			env.Setenv("POISONWATCH_RABBITMQ_PASSWORD", "guest")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exitsWith},
	})
}
