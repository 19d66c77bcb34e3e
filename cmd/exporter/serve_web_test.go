package main

import (
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

func TestIdleClientsDoNotKeepPrometheusOut(t *testing.T) {
	t.Parallel()
	s := startServer(t, "--kafka.broker="+kafkaToServe(t).Addr())
	for range 50 {
		for _, request := range []string{"", "GET /metrics HTTP/1.1\r\nHost: x\r\nContent-Length: 10\r\n\r\n"} {
			idle, err := net.Dial("tcp", s.Addr)
			s.must(err)
			t.Cleanup(func() { _ = idle.Close() })
			_, err = fmt.Fprint(idle, request)
			s.must(err)
		}
	}
	for range 5 {
		if status, _ := s.get(http.DefaultClient, "http://"+s.Addr+"/metrics"); status != http.StatusOK {
			t.Fatalf("a scrape got status %d", status)
		}
	}
}

func TestThePageFollowsTheFilesThresholdsAndAddress(t *testing.T) {
	t.Parallel()
	k := kafkaToServe(t)
	file := filepath.Join(t.TempDir(), "poisonwatch.yml")
	const settings = "poll_interval: 1s\nweb: {external_url: 'https://ops.example.com/watch'}\nkafka: [{name: k, brokers: '%s'}]\n%s"
	writeSettings(t, file, settings, k.Addr(), "")
	s := startServer(t, "--config.file="+file)
	s.await(0, "kafka_dead_letters_total")
	s.must(k.DeadLetters("orders.DLT", "orders", "java.lang.Exception", 30))
	awaitFinding := func(alert string) {
		lab.Await(t, alert, func() bool {
			_, body := s.get(http.DefaultClient, "http://"+s.Addr+"/watch/api/v1/findings")
			return strings.Contains(body, `"url":"https://ops.example.com/watch/findings/`+alert+"?")
		})
	}
	awaitFinding("KafkaDeadLettersArriving")

	// The reload keeps the count, so the same 30 dead letters are now a flood.
	writeSettings(t, file, settings, k.Addr(), "thresholds: {flood_per_minute: 20}")
	s.must(s.Signal(syscall.SIGHUP))
	awaitFinding("KafkaDeadLetterFlood")
}
