package config

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestRabbitMQNodesAndOverridesInTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "poisonwatch.yml")
	const text = `
rabbitmq:
  - urls: [http://a:15672, "http://b:15672/"]
    overrides:
      - {vhost: staging, always_on: false}
      - {vhost: shop, queue: "report*", stall_after: 2h}
      - {queue: "report*", stall_after: 1h}
`
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	r := mustLoad(t, "--config.file="+path, "--rabbitmq.always-on=orders").RabbitMQ[0]
	equal(t, "nodes", fmt.Sprint(r.URL, r.OtherURLs), "http://a:15672 [http://b:15672]")
	for queue, want := range map[[2]string]string{
		{"shop", "orders"}: "0s true", {"staging", "orders"}: "0s false", {"shop", "reports"}: "2h0m0s false", {"/", "reports"}: "1h0m0s false",
	} {
		equal(t, fmt.Sprint(queue), fmt.Sprint(r.OverridesFor(queue[0], queue[1])), want)
	}
}
