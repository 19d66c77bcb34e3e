package watch

import (
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/judge/kafka/stall"
)

// ruleFor takes each setting from the first override that matches and has it.
func ruleFor(cfg config.Kafka, group, topic string) stall.Rule {
	rule := stall.Rule{StallAfter: cfg.StallAfter}
	for _, o := range slices.Backward(cfg.Overrides) {
		if !o.Matches(group, topic) {
			continue
		}
		if o.StallAfter != nil {
			rule.StallAfter, rule.Exact = *o.StallAfter, true
		}
		if o.ToleratedLag != nil {
			rule.ToleratedLag = *o.ToleratedLag
		}
		if o.AlwaysOn != nil {
			rule.AlwaysOn = *o.AlwaysOn
		}
	}
	return rule
}
