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

func TestMetricsURLsAsPeopleTypeThem(t *testing.T) {
	r := mustLoad(t, "--rabbitmq.url=a", "--rabbitmq.metrics-url=a, b:15691", "--rabbitmq.metrics-url=HTTP://u:hunter2@c:9/metrics/detailed/?family=x").RabbitMQ[0]
	equal(t, "endpoints", fmt.Sprint(r.MetricsURLs), "[http://a:15692/metrics https://b:15691/metrics http://u:hunter2@c:9/metrics]")
	equal(t, "reached by its flags", fmt.Sprint(mustLoad(t, r.Flags...).RabbitMQ[0].MetricsURLs), "[http://a:15692/metrics https://b:15691/metrics http://c:9/metrics]")
}
