package scorecard

import (
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/dev/seeded"
)

// Each exporter is killed kills times, at random moments before killsEnd. Most rows are decided by then.
const (
	kills    = 2
	killsEnd = 15 * time.Minute
)

func (w *world) scheduleRestarts() {
	var restarts sync.WaitGroup
	w.t.Cleanup(restarts.Wait)
	at := func(when time.Duration, kind siteKind, restart func(*site)) {
		s := w.sites[kind]
		if s == nil {
			return
		}
		restarts.Go(func() {
			select {
			case <-w.t.Context().Done():
			case <-time.After(time.Until(s.started) + scaled(when)):
				restart(s)
			}
		})
	}
	for _, kind := range slices.Sorted(maps.Keys(w.sites)) {
		random := rand.New(rand.NewPCG(seeded.Seed(), uint64(kind)))
		for range kills {
			when := time.Duration(random.Int64N(int64(killsEnd)))
			w.t.Logf("With SEED=%d the exporter of site %d is killed soon after %s.", seeded.Seed(), kind, clock(when))
			at(when, kind, func(s *site) { w.replaceExporter(s, s.storage) })
		}
	}
	at(exporterRestartAt-unscaled(lab.DiscoveryDelay), restartSite, func(s *site) { w.replaceExporter(s, w.t.TempDir()) })
	for _, kind := range []siteKind{clusterSite, plainClusterSite} {
		at(nodeRestartAt, kind, func(s *site) {
			s.rabbit.Shutdown()
			if err := s.rabbit.Start(); err != nil {
				w.t.Error(err)
			}
		})
	}
}

// replaceExporter kills a site's exporter, and starts one at another address, which Prometheus sees as another pod.
func (w *world) replaceExporter(s *site, storage string) {
	w.replacing.Lock()
	defer w.replacing.Unlock()
	port, err := lab.FreePort()
	must(w.t, err)
	old, address := s.exporter.Load(), "127.0.0.1:"+port

	w.targets = append(w.targets, address)
	must(w.t, w.prometheus.SetTargets(w.targets))
	time.Sleep(lab.DiscoveryDelay)

	old.Stop()
	s.storage = storage
	w.startExporter(s, address)
	w.targets = slices.DeleteFunc(w.targets, func(target string) bool { return target == old.Addr })
	must(w.t, w.prometheus.SetTargets(w.targets))
}

func (w *world) startExporter(s *site, address string) {
	flags := append([]string{"--web.listen-address=" + address, "--storage.path=" + s.storage}, s.flags...)
	s.exporter.Store(lab.StartProgram(w.t, w.binary, flags...))
}
