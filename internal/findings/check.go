package findings

import (
	"cmp"
	"time"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

// Settings are the inputs of the checks that do not come from the broker.
type Settings struct {
	Thresholds alerts.Thresholds
	config.Alerting
	Links        config.Links
	PollInterval time.Duration
	// Suspects is set in a short watch. The checks then also report what would become an alert if it went on.
	Suspects bool
}

// cluster is what every check knows, besides its own subject.
type cluster struct {
	Settings
	now time.Time
	// flags are the arguments that make a poisonwatch command reach the cluster.
	flags []string
	// measured gathers what the checks compare with a threshold.
	measured *[]Reading
	// alert is that of the check that is running, and reached is its first reading past a threshold.
	alert   *alerts.Alert
	reached Reading
}

func (s *Source) cluster(flags []string) *cluster {
	return &cluster{Settings: s.Settings, now: s.Health.At, flags: flags, measured: &s.measured}
}

// reaches reports whether a figure has reached its threshold. The figure is exported either way, so that the rule compares the same number.
func (c *cluster) reaches(gauge *alerts.Gauge, subject Subject, value float64) bool {
	reading := Reading{Alert: c.alert, Gauge: gauge, Subject: subject, Value: value}
	if value != reading.atRest() {
		*c.measured = append(*c.measured, reading)
	}
	reached := value >= c.threshold(gauge.Threshold, subject) != gauge.Below && value != reading.atRest()
	if reached && c.reached.Gauge == nil {
		c.reached = reading
	}
	return reached
}

// window shortens a time over which a check looks back, in step with a poll interval that is shorter than the default.
func (s Settings) window(atDefault time.Duration) time.Duration {
	const defaultInterval = 15 * time.Second
	share := min(1, cmp.Or(s.PollInterval, defaultInterval).Seconds()/defaultInterval.Seconds())
	return time.Duration(share * float64(atDefault)).Round(time.Millisecond)
}

// input is what a check looks at, such as a partition or a queue.
type input interface{ subject() Subject }

// check finds one kind of trouble.
type check[In input] struct {
	alert *alerts.Alert
	// find returns nil if all is well. It may leave the severity, subject and command to their defaults.
	find func(*cluster, In) *Finding
}

// run gives one input to each check of a list.
func run[In input](checks []check[In], c *cluster, in In) []Finding {
	var found []Finding
	for _, check := range checks {
		c.alert, c.reached = check.alert, Reading{}
		f := check.find(c, in)
		if f == nil {
			continue
		}
		f.Alert, f.Rank, f.Severity = check.alert.Name, check.alert.Rank, cmp.Or(f.Severity, Severity(check.alert.Severity))
		if f.Subject == (Subject{}) {
			f.Subject = in.subject()
		}
		if f.Command == nil {
			f.Command = phrase.Command("explain", c.flags, f.arguments()...)
		}
		f.course.gauge, f.course.value = c.reached.Gauge, c.reached.Value
		found = append(found, *f)
	}
	return found
}
