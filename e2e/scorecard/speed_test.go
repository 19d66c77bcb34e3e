package scorecard

import (
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/prometheus/common/model"
)

// scaled turns a duration of the story into one of the run.
func scaled(d time.Duration) time.Duration { return d / time.Duration(*speed) }

// unscaled turns a duration of the run into one of the story.
func unscaled(d time.Duration) time.Duration { return d * time.Duration(*speed) }

// grace is added to the deadlines of a run that is faster than life, for what does not go faster with it, such as a
// JVM's start on two busy cores. It is ten real seconds, given as a duration of the story.
func grace() time.Duration {
	if *speed == 1 {
		return 0
	}
	return unscaled(10 * time.Second)
}

// rabbitMQDelay is how long RabbitMQ's rows wait for Kafka's, in a run that is faster than life. Together they would need
// more than one core, and by then the stories of most Kafka rows are over.
const rabbitMQDelay = 150 * time.Second

// millis writes a duration of the story for a broker's or a client's settings.
func millis(d time.Duration) string { return strconv.FormatInt(scaled(d).Milliseconds(), 10) }

// duration matches a duration in rules or routing: after a key such as "for", after "offset", or in a range.
var duration = regexp.MustCompile(`((?:for|interval|group_wait): |offset |\[|:)((?:\d+(?:ms|[smhd]))+)\b`)

// divideDurations makes rules or routing run that many times faster.
func divideDurations(yaml string, speed int) string {
	return duration.ReplaceAllStringFunc(yaml, func(match string) string {
		parts := duration.FindStringSubmatch(match)
		d, err := model.ParseDuration(parts[2])
		if err != nil || speed == 1 {
			return match
		}
		return parts[1] + (d / model.Duration(speed)).String()
	})
}

func TestDivideDurations(t *testing.T) {
	const rule = "interval: 30s\nexpr: max_over_time(poisonwatch:held[10m:15s] offset 1m) > 1000\nkeep_firing_for: 1h30m\n"
	const want = "interval: 6s\nexpr: max_over_time(poisonwatch:held[2m:3s] offset 12s) > 1000\nkeep_firing_for: 18m\n"
	if got := divideDurations(rule, 5); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
