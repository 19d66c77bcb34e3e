package stall

import (
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func TestWithoutRead(t *testing.T) {
	denied := func(w *world) { w.probeFault = snapshot.Permission }
	onRetryTopic := func(w *world) { w.topicName = "orders-retry-0" }
	runTimelines(t, standing, map[string][]step{
		"a hang on a busy topic pages":           {{all(denied, brisk), ""}, {write("rrr"), "."}, {write("r"), "......." + times(16, "S") + "B"}},
		"aborted transactions do not":            {{all(denied, brisk), ""}, {write("aaam"), untilStall + times(16, "S") + times(50, "T")}},
		"nor do they after a marker":             {{all(denied, brisk), ""}, {write("m"), quiet}, {write("aaam"), untilStall + times(16, "S") + times(50, "T")}},
		"nor a stop that looks like an eviction": {{all(denied, brisk), ""}, {write("aaam"), untilStall + times(12, "S")}, {leave, "SSSSTT"}},
		"nor do three deploys": {
			{all(denied, brisk), ""}, {write("aaam"), untilStall + "SS"}, {restart, times(10, "S")}, {restart, "SSSS" + times(6, "T")}, {restart, times(10, "T")},
		},
		"a crash loop does": {{all(denied, brisk), ""}, {write("rrr"), ".."}, {restart, ".."}, {restart, "....C"}},
		"later records get their own patience": {
			{all(denied, brisk), ""}, {write("aaam"), untilStall + times(16, "S") + "T"}, {write("r"), times(24, "T") + "B"},
		},
		"retries may not be due": {{all(onRetryTopic, denied, brisk), ""}, {write("yyy"), "."}, {write("y"), "......." + times(16, "S") + times(50, "T")}},
	})
}
