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
	t.Run("the status page, on a phone", func(t *testing.T) {
		t.Parallel()
		rabbitMQStatusPage(t, broker)
	})
	shop := broker.VHost(t, "shop")
	for _, queue := range []string{"orders", "orders.dlq", "orders.dlq.dlq"} {
		shop.Queue(queue, nil)
	}
	// The runbooks' policies must work under one that is there already.
	house := lab.Table{"pattern": "^orders", "apply-to": "queues", "priority": 50, "definition": lab.Table{"message-ttl": 86_400_000}}
	must(t, broker.API(http.MethodPut, "policies/shop/house", house, nil))
	// What must follow from a command that contains the key.
	effects := map[string]func() bool{
		"purge_queue": func() bool { return shop.Ready("orders.dlq") == 0 },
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
		if strings.Contains(command, "dead-letter-QUEUE") {
			must(t, broker.API(http.MethodDelete, "policies/shop/dead-letter-orders.dlq", nil, nil))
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

// One press of Copy takes a whole block. A limit that fits one queue deletes from another, so no runbook names one.
func TestNoRunbookDeletesBySurprise(t *testing.T) {
	files, _ := filepath.Glob("../alerts/runbooks/RabbitMQ*.md")
	purges := 0
	for _, file := range files {
		blocks := regexp.MustCompile("(?s)```sh\n(.*?)\n *```").FindAllStringSubmatch(read(t, file), -1)
		for i, block := range blocks {
			changes := regexp.MustCompile(`purge_queue|delete_queue|set_\w*policy`).MatchString(block[1])
			if changes && (strings.Contains(block[1], "\n") || strings.Contains(block[1], "max-length")) {
				t.Errorf("%s: this sets a limit, or does not stand alone:\n%s", file, block[1])
			}
			if strings.Contains(block[1], "purge_queue") {
				if purges++; i == 0 || !strings.Contains(blocks[i-1][1], "list_queues") {
					t.Errorf("%s: no count comes before the purge", file)
				}
			}
		}
	}
	if purges == 0 {
		t.Error("no block was understood")
	}
}
