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
	// Suspects is set in a short watch. The checks then also report what would become an alert if it went on.
	Suspects bool
}

// cluster is what every check knows, besides its own subject.
type cluster struct {
	Settings
	now time.Time
	// flags are the arguments that make a poisonwatch command reach the cluster.
	flags []string
}

func (s *Source) cluster(flags []string) *cluster { return &cluster{s.Settings, s.Health.At, flags} }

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
		f := check.find(c, in)
		if f == nil {
			continue
		}
		f.Alert, f.Rank, f.Severity = check.alert.Name, check.alert.Rank, cmp.Or(f.Severity, Severity(check.alert.Severity))
		if f.Subject == (Subject{}) {
			f.Subject = in.subject()
		}
		if f.Command == nil {
			f.Command = phrase.ExplainCommand(c.flags, f.arguments()...)
		}
		found = append(found, *f)
	}
	return found
}
