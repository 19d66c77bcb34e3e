package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/prometheus/procfs"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// An hour has 240 polls at the default interval. A tenth of them are measured, closer together, after as many that warm the broker up.
const (
	pollsAnHour    = 240
	brokerPolls    = 24
	brokerInterval = 4 * time.Second
)

// measureBroker gives what a real broker spends on each exporter, beyond what it spends when left alone.
func measureBroker(ctx context.Context, table io.Writer, exporters []exporter, estate *lab.Estate) error {
	kafka, err := lab.StartApacheKafka(lab.ApacheSetup{Properties: []string{"group.max.session.timeout.ms=3600000", "group.initial.rebalance.delay.ms=0"}})
	if err != nil {
		return err
	}
	defer kafka.Close()
	if err := kafka.StageEstate(estate); err != nil {
		return err
	}
	pid, err := brokerPID()
	if err != nil {
		return err
	}
	nobody := func() error { return nil }
	idle, err := spentOnRounds(pid, nobody)
	if err != nil {
		return err
	}

	fmt.Fprintln(table, "exporter\tbroker's CPU an hour\treceived\tsent")
	for _, e := range exporters {
		fmt.Fprintf(os.Stderr, "Measuring %s\n", e.name)
		spent, err := spentOnExporter(ctx, pid, e, kafka.Addr(), estate)
		if err != nil {
			return fmt.Errorf("%s: %w", e.name, err)
		}
		const toHour = pollsAnHour / brokerPolls
		extra := spent.since(idle)
		fmt.Fprintf(table, "%s\t%.0f s\t%.0f MB\t%.0f MB\n", e.name, extra.cpuSeconds*toHour, extra.readBytes*toHour/1e6, extra.writtenBytes*toHour/1e6)
	}
	return nil
}

func spentOnExporter(ctx context.Context, brokerPID int, e exporter, address string, estate *lab.Estate) (usage, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	p, err := e.start(ctx, setup{broker: address, detail: config.DetailPartition, interval: brokerInterval})
	if err != nil {
		return usage{}, err
	}
	defer p.stop()
	return spentOnRounds(brokerPID, func() error {
		return p.scrapeWhen(ctx, time.Second, func(m lab.Metrics) bool { return len(m.Select(e.topicLag)) == 2*estate.Groups })
	})
}

// spentOnRounds calls round once an interval, and returns what a process spent on the second half of the rounds.
func spentOnRounds(pid int, round func() error) (usage, error) {
	var halves [2]usage
	tick := time.Tick(brokerInterval)
	for half := range halves {
		for range brokerPolls {
			if err := round(); err != nil {
				return usage{}, err
			}
			<-tick
		}
		var err error
		if halves[half], err = usageOf(pid); err != nil {
			return usage{}, err
		}
	}
	return halves[1].since(halves[0]), nil
}

// brokerPID finds the broker, which the lab runs as the child of a shell.
func brokerPID() (int, error) {
	processes, err := procfs.AllProcs()
	if err != nil {
		return 0, err
	}
	parents, java := map[int]int{}, []int{}
	for _, process := range processes {
		if stat, err := process.Stat(); err == nil { // else it has just ended
			parents[stat.PID] = stat.PPID
			if stat.Comm == "java" {
				java = append(java, stat.PID)
			}
		}
	}
	for _, pid := range java {
		if parents[parents[pid]] == os.Getpid() {
			return pid, nil
		}
	}
	return 0, errors.New("the broker's process was not found")
}
