package scorecard

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// scrapeInterval is that of the README's scrape job.
const scrapeInterval = 15 * time.Second

// siteKind says which brokers a row plays on. Each site has an exporter of its own, so that one site's restart does not touch the others.
type siteKind int

const (
	// kafkaSite is one Kafka node.
	kafkaSite siteKind = iota
	// restartSite is one Kafka node whose exporter is also replaced at exporterRestartAt, and then loses its state.
	restartSite
	// rabbitMQSite is one RabbitMQ node.
	rabbitMQSite
	// clusterSite is three RabbitMQ nodes. The first leads the queues and is the exporter's first choice, and is
	// restarted at nodeRestartAt. Clients connect to the second.
	clusterSite
	// plainSite and plainClusterSite are those two without the management statistics.
	plainSite
	plainClusterSite
)

// Counted from the start of the site's rows.
const (
	exporterRestartAt = 17 * time.Minute
	nodeRestartAt     = 8 * time.Minute
)

// site is some brokers and the exporter that watches them.
type site struct {
	kafka       *lab.ApacheKafka
	rabbit      *lab.RabbitMQ // the node that queues are declared through
	clientsNode *lab.RabbitMQ

	// started is when its rows start.
	started time.Time

	flags    []string
	storage  string
	exporter atomic.Pointer[lab.Program]
}

// world is the sites, and everything between them and the person on call.
type world struct {
	t          *testing.T
	binary     string
	sites      map[siteKind]*site
	clients    *lab.Clients
	prometheus lab.Prometheus
	onCall     lab.OnCall

	// targets are the exporters that Prometheus knows of. replacing is held while one gives way to another.
	targets   []string
	replacing sync.Mutex
}

// startWorld starts the sites that the rows need, and the monitoring with the committed rules and routing.
func startWorld(t *testing.T, rows []row) *world {
	w := &world{t: t, binary: lab.BuildExporter(t), sites: map[siteKind]*site{}}
	w.onCall = lab.StartOnCall(t, divideDurations(read(t, "../../alerts/alertmanager.yml"), *speed))
	setup := lab.PrometheusSetup{
		Alertmanagers: []string{w.onCall.Alertmanager.Addr},
		Interval:      scaled(scrapeInterval),
		Flags:         []string{"--query.lookback-delta=" + millis(5*time.Minute) + "ms"},
	}
	for _, r := range rows {
		if w.sites[r.site] == nil {
			w.sites[r.site] = w.startSite(r.site)
			w.targets = append(w.targets, w.sites[r.site].exporter.Load().Addr)
		}
	}
	setup.Targets = w.targets
	files, _ := filepath.Glob(filepath.Join(*rules, "*.rules.yml"))
	for _, file := range append(files, "baselines.rules.yml") {
		copied := filepath.Join(t.TempDir(), filepath.Base(file))
		must(t, os.WriteFile(copied, []byte(divideDurations(read(t, file), *speed)), 0o600))
		setup.RuleFiles = append(setup.RuleFiles, copied)
	}
	w.prometheus = lab.StartPrometheus(t, setup)
	w.prometheus.Await(t, fmt.Sprint("count(poisonwatch_source_up == 1) == ", len(w.sites)))
	w.clients = lab.NewClients(t)
	for _, s := range w.sites {
		if s.started = time.Now(); s.rabbit != nil && *speed > 1 && w.sites[kafkaSite] != nil {
			s.started = s.started.Add(rabbitMQDelay)
		}
	}
	w.scheduleRestarts()
	return w
}

func (w *world) startSite(kind siteKind) *site {
	s := &site{flags: w.scaledFlags(), storage: w.t.TempDir()}
	var conf []string // the lab's own statistics are five times as frequent
	if *speed == 1 {
		conf = []string{lab.DefaultStatistics}
	}
	if kind == plainSite || kind == plainClusterSite {
		conf = append(conf, lab.NoStatistics)
	}
	if kind == rabbitMQSite {
		conf = append(conf, lab.StreamProtocol)
	}
	switch kind {
	case kafkaSite, restartSite:
		s.startKafka(w.t)
	case rabbitMQSite, plainSite:
		s.rabbit = lab.NewRabbitMQ(w.t, conf...)
		s.clientsNode, s.flags = s.rabbit, append(s.flags, "--rabbitmq.url="+s.rabbit.URL())
	case clusterSite, plainClusterSite:
		cluster := lab.NewRabbitMQCluster(w.t, conf...)
		s.rabbit, s.clientsNode, s.flags = cluster.Nodes[0], cluster.Nodes[1], append(s.flags, "--rabbitmq.url="+cluster.URLs())
	}
	w.startExporter(s, "127.0.0.1:0")
	return s
}

var durationFlag = regexp.MustCompile(`(--(?:poll\.interval|[\w.]+-after))=(\w+)`)

// scaledFlags divides the defaults that the exporter's help gives for its intervals. At a speed of 1 there are none.
func (w *world) scaledFlags() (flags []string) {
	if *speed == 1 {
		return nil
	}
	help, err := exec.Command(w.binary, "--help-long").Output()
	must(w.t, err)
	for _, match := range durationFlag.FindAllStringSubmatch(string(help), -1) {
		d, err := time.ParseDuration(match[2])
		must(w.t, err)
		flags = append(flags, match[1]+"="+scaled(d).String())
	}
	return flags
}
