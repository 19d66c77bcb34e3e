package recovery

import (
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/dev/seeded"
)

// killAtRandom starts a command some times, and ends each run soon after its plan.
func (c cli) killAtRandom(draw *rand.Rand, line, afterPlan string, kills int) {
	for range kills {
		run := c.start(line)
		run.awaitText(afterPlan)
		time.Sleep(time.Duration(draw.IntN(1000)) * time.Millisecond)
		_ = run.cmd.Process.Signal(oneOf(draw, os.Kill, os.Kill, os.Interrupt)) // it may have ended
		_ = run.cmd.Wait()
	}
}

// Whatever the targets, their size limits, the live traffic and the kills, each selected order reaches its own topic, and no other order does.
func randomTopicReplays(w kafkaWorld) {
	draw := seeded.Rand(0)
	targets := []string{w.topic + "-a", w.topic + "-b", w.topic + "-c"}[:1+draw.IntN(3)]
	want := map[string][]int{}
	for _, name := range targets {
		w.create(name, map[string]string{"max.message.bytes": oneOf(draw, "400", "1048588")})
	}
	w.pairWith(targets...)
	for id := 0; id < 600; id += 30 {
		source, class := oneOf(draw, targets...), oneOf(draw, timeOut, timeOut, badJSON)
		if w.springLetters(source, class, ids(id, 30)); class == timeOut {
			want[source] = append(want[source], ids(id, 30)...)
		}
	}
	var live sync.WaitGroup
	for _, name := range targets {
		orders := ids(firstLiveOrder, 1+draw.IntN(40))
		want[name] = append(want[name], orders...)
		live.Go(func() {
			for _, id := range orders {
				if err := w.kafka.Produce(name, int32(id%partitions), lab.Order(id)); err != nil {
					w.t.Errorf("live traffic: %v", err)
				}
				time.Sleep(100 * time.Millisecond)
			}
		})
	}
	rate, kills := oneOf(draw, 100, 400, 2000), 1+draw.IntN(2)
	replay := fmt.Sprintf("%s --execute --exception=%s", w.replay(), timeOut)
	w.killAtRandom(draw, fmt.Sprint(replay, " --rate=", rate), "The broker keeps", kills)
	w.succeeds(replay, "--rate=5000")
	live.Wait()
	for _, name := range targets {
		accountFor(w.t, w.orders(name), want[name], kills*min(rate/10, 100))
	}
}

// Wherever skip and the replays of its file are killed, each good order before the bad one is sent.
func randomSkipsAndFileReplays(w kafkaWorld) {
	draw := seeded.Rand(0)
	commit := 40 + draw.IntN(100)
	bad := commit + 1 + draw.IntN(300)
	w.stageOrders(500, int64(commit), bad)
	for range 3 {
		run := w.start(w.skip(bad), "--execute")
		time.Sleep(time.Duration(draw.IntN(300)) * time.Millisecond)
		_ = run.cmd.Process.Kill() // it may have ended
		_ = run.cmd.Wait()
	}
	_ = w.start(w.skip(bad), "--execute").cmd.Wait() // it fails if a killed run has moved the commit
	equal(w.t, "the commit", w.commits()[0], int64(bad+1))

	rate, kills := oneOf(draw, 50, 200), 1+draw.IntN(3)
	accountFor(w.t, w.sentBy(func() {
		w.killAtRandom(draw, fmt.Sprint("replay --file=saved.jsonl --execute --rate=", rate), "keeps which records", kills)
		_ = w.start("replay --file=saved.jsonl --execute --rate=5000").cmd.Wait() // it fails if nothing is left
	}), ids(commit, bad-commit), kills*rate/10)
}
