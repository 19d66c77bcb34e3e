package e2e

import (
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// TestRunbookCommands runs each RabbitMQ command of the runbooks on a queue of five messages.
func TestRunbookCommands(t *testing.T) {
	t.Parallel()
	broker := lab.NewRabbitMQ(t)
	shop := broker.VHost(t, "shop")
	for _, queue := range []string{"orders", "orders.dlq", "orders.dlq.dlq"} {
		shop.Queue(queue, nil)
	}
	// The runbooks' policies must work under one that is there already.
	house := lab.Table{"pattern": "^orders", "apply-to": "queues", "priority": 50, "definition": lab.Table{"message-ttl": 86_400_000}}
	must(t, broker.API(http.MethodPut, "policies/shop/house", house, nil))
	limitIs := func(want int) bool {
		var queue struct {
			Policy struct {
				MaxLength int `json:"max-length"`
			} `json:"effective_policy_definition"`
		}
		return broker.API(http.MethodGet, "queues/shop/orders.dlq", nil, &queue) == nil && queue.Policy.MaxLength == want
	}
	// What must follow from a command that contains the key.
	effects := map[string]func() bool{
		"bound-QUEUE":         func() bool { return limitIs(100000) },
		"set_operator_policy": func() bool { return limitIs(1000000) },
		"purge_queue":         func() bool { return shop.Ready("orders.dlq") == 0 },
		"dead-letter-QUEUE": func() bool {
			shop.Purge("orders.dlq")
			shop.Flood("orders.dlq", 1)
			return shop.Ready("orders.dlq.dlq") > 0
		},
	}

	names := strings.NewReplacer("VHOST", "shop", "QUEUE", "orders.dlq")
	for _, command := range rabbitMQCommands(t) {
		shop.Purge("orders.dlq")
		shop.Publish("orders.dlq", 5, lab.Poison, nil)
		_, err := broker.Shell(t.Context(), names.Replace(command))
		must(t, err)
		for key, holds := range effects {
			if strings.Contains(command, key) {
				lab.Await(t, "the effect of "+command, holds)
				delete(effects, key)
			}
		}
		for _, policy := range []string{"bound-orders.dlq", "dead-letter-orders.dlq"} {
			if strings.Contains(names.Replace(command), policy) {
				must(t, broker.API(http.MethodDelete, "policies/shop/"+policy, nil, nil))
			}
		}
	}
	for key := range effects {
		t.Errorf("no runbook has a command with %s", key)
	}
}

func rabbitMQCommands(t *testing.T) (commands []string) {
	seen := map[string]bool{}
	files, _ := filepath.Glob("../alerts/runbooks/*.md")
	for _, file := range files {
		for _, match := range regexp.MustCompile(`(?m)^ *(rabbitmq(?:ctl|-\w+) .*)`).FindAllStringSubmatch(read(t, file), -1) {
			if !seen[match[1]] {
				seen[match[1]] = true
				commands = append(commands, match[1])
			}
		}
	}
	return commands
}
