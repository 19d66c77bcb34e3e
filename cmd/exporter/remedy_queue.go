package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/alecthomas/kingpin/v2"
	promconfig "github.com/prometheus/common/config"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/command/remedy"
	"github.com/poisonwatch/poisonwatch/internal/command/savefile"
	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/judge/rabbitmq/queuewatch"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
	"github.com/poisonwatch/poisonwatch/internal/read/rabbitmq"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// queueFlags are the flags by which skip and replay reach a RabbitMQ queue.
type queueFlags struct{ queue, vhost, amqpURL string }

func (f *queueFlags) registerQueue(clause *kingpin.CmdClause, queueHelp string) {
	clause.Flag("queue", queueHelp).StringVar(&f.queue)
	clause.Flag("vhost", "The queue's virtual host.").StringVar(&f.vhost)
	clause.Flag("rabbitmq.amqp-url", "RabbitMQ's AMQP listener, such as amqps://rabbitmq:5671. Default: the management API's host and login, and the port that it reports.").
		PlaceHolder("URL").StringVar(&f.amqpURL)
}

// queueAccess is the way to a queue over AMQP, and what AMQP does not tell: the queues' types and limits, and the bindings.
type queueAccess struct {
	broker       remedy.AMQP
	vhost        remedy.VHost
	reread       func(context.Context) (remedy.VHost, error)
	clusterFlags []string
	close        func()
}

// open asks the management API. The caller closes the result.
func (f *queueFlags) open(ctx context.Context, cfg config.Config) (_ *queueAccess, err error) {
	cluster, err := onlyCluster(cfg.RabbitMQ, "RabbitMQ", "--rabbitmq.url")
	if err != nil {
		return nil, err
	}
	var given config.AMQPURL
	if f.amqpURL != "" {
		if given, err = config.ParseAMQPURL(f.amqpURL); err != nil {
			return nil, err
		}
	}
	reader, err := rabbitmq.New(cluster)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			reader.Close()
		}
	}()
	access := &queueAccess{clusterFlags: cluster.Flags, close: reader.Close, reread: func(ctx context.Context) (remedy.VHost, error) {
		return readVHost(ctx, reader, cluster, snapshot.QueueID{VHost: cmp.Or(f.vhost, given.VHost), Name: f.queue})
	}}
	if access.vhost, err = access.reread(ctx); err != nil {
		return nil, err
	}
	listeners, problem := reader.Listeners(ctx)
	if problem != nil {
		return nil, phrase.ProblemsError(*problem)
	}
	access.broker, err = amqpListener(ctx, cluster, given, listeners)
	return access, err
}

func (f *replayFlags) sendFromQueue(ctx context.Context, cfg config.Config, replay remedy.Replay) (*remedy.ReplayReport, error) {
	access, err := f.open(ctx, cfg)
	if err != nil {
		return nil, err
	}
	defer access.close()
	replay.ClusterFlags = access.clusterFlags
	return replay.FromQueue(ctx, access.broker, access.vhost, f.queue)
}

func (f *replayFlags) putBack(ctx context.Context, cfg config.Config, replay remedy.Replay) (*remedy.ReplayReport, error) {
	if err := savefile.Check(f.file); err != nil {
		return nil, err
	}
	if !savefile.HoldsMessages(f.file) {
		return nil, fmt.Errorf("%s holds Kafka records: give --kafka.broker", f.file)
	}
	cluster, err := onlyCluster(cfg.RabbitMQ, "RabbitMQ", "--rabbitmq.url")
	if err != nil {
		return nil, err
	}
	replay.ClusterFlags = cluster.Flags
	return replay.ToQueues(ctx, f.file, func(queue snapshot.QueueID) (remedy.AMQP, remedy.VHost, error) {
		access, err := (&queueFlags{queue.Name, queue.VHost, f.amqpURL}).open(ctx, cfg)
		if err != nil {
			return remedy.AMQP{}, remedy.VHost{}, err
		}
		context.AfterFunc(ctx, access.close)
		return access.broker, access.vhost, nil
	})
}

// readVHost waits for the limits of queues that were just declared, because a replay must not overfill one.
func readVHost(ctx context.Context, reader *rabbitmq.Reader, cluster config.RabbitMQ, id snapshot.QueueID) (remedy.VHost, error) {
	cluster.VHosts, cluster.Queues = pattern.Filter{}, pattern.Filter{}
	for start := time.Now(); ; time.Sleep(time.Second) {
		snap := reader.Read(ctx)
		if !snap.Up {
			return remedy.VHost{}, phrase.ProblemsError(snap.Problems...)
		}
		verdicts := queuewatch.NewTracker(cluster.Verdicts()).Judge(snap)
		errorQueue, err := findQueue(verdicts, snap.Topology, id)
		if err == nil && !snap.Topology.Current {
			err = errors.New("the exchanges and bindings could not be read")
		}
		if err != nil {
			return remedy.VHost{}, errors.Join(err, phrase.ProblemsError(snap.Problems...))
		}
		vhost := remedy.VHost{Name: errorQueue.VHost, Broker: snap.Version, API: reader, Queues: map[string]remedy.Queue{}, Route: flood.RouterOf(&snap, errorQueue.VHost)}
		settled := true
		for _, v := range verdicts {
			if v.VHost == vhost.Name {
				vhost.Queues[v.Name] = remedy.Queue{Queue: v.Queue, Limits: v.Limits, Role: v.Role}
				settled = settled && (v.IsRead() || v.Halted != "" || v.Exclusive || v.AutoDelete)
			}
		}
		if settled || time.Since(start) > statisticsWait {
			return vhost, nil
		}
	}
}

// amqpListener fills in what --rabbitmq.amqp-url leaves out from the settings of the management API.
func amqpListener(ctx context.Context, cluster config.RabbitMQ, given config.AMQPURL, found rabbitmq.Listeners) (_ remedy.AMQP, err error) {
	if given.Host == "" {
		// A password that reaches the management API over TLS must not go out in plaintext unasked.
		given = config.AMQPURL{Host: found.Host, Port: found.Port}
		if cluster.URL.Scheme == "https" || found.Port == 0 {
			given.Port, given.TLS = found.TLSPort, true
		}
		if given.Port == 0 {
			return remedy.AMQP{}, fmt.Errorf("the management API shows this user no AMQP listener that is as secure as its own: give --rabbitmq.amqp-url, as in amqp://%s:5672", found.Host)
		}
	}
	broker := remedy.AMQP{Host: given.Host, Port: given.Port, ClusterNames: found.ClusterNames, Username: given.User.Username()}
	if broker.Password, _ = given.User.Password(); given.User == nil {
		if broker.Username, broker.Password, err = cluster.Login(ctx); err != nil {
			return remedy.AMQP{}, err
		}
	}
	if given.TLS {
		broker.TLS, err = promconfig.NewTLSConfig(&cluster.HTTP.TLSConfig)
	}
	return broker, err
}
