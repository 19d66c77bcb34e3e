package errorqueue

import "github.com/poisonwatch/poisonwatch/internal/snapshot"

// LossRisk says why a queue's dead letters would vanish.
type LossRisk string

// The risks. Each is certain: where the API cannot tell, there is none.
const (
	MissingExchange              LossRisk = "missing_exchange"
	NoRoute                      LossRisk = "no_route"
	DeliveryLimitWithoutExchange LossRisk = "delivery_limit_without_exchange"
)

// Loss is a risk, and the exchange that it is about. The zero Loss is no risk.
type Loss struct {
	Risk     LossRisk
	Exchange string
	Key      Setting[string]
}

func (r *router) loss(n *node, topology snapshot.Topology) Loss {
	if n.Policy == nil {
		return Loss{}
	}
	l, routable := n.limits, topology.Current && r.exchanges != nil
	// Such a queue keeps the dead letters that it cannot hand over.
	keeps := l.Strategy.Value == "at-least-once" && l.Overflow.Value == RejectPublish
	switch {
	case l.DeliveryLimit.IsSet() && !l.Exchange.IsSet():
		return Loss{Risk: DeliveryLimitWithoutExchange}
	case !routable || keeps:
		return Loss{}
	case !l.Exchange.IsSet():
		return r.lossByRepublishing(n)
	case l.Exchange.Value != "" && r.exchanges[l.Exchange.Value] == nil:
		return Loss{Risk: MissingExchange, Exchange: l.Exchange.Value}
	case n.widest.leadsNowhere():
		return Loss{Risk: NoRoute, Exchange: l.Exchange.Value, Key: l.Key}
	}
	return Loss{}
}

// lossByRepublishing knows MassTransit, which gives a queue an exchange of the same name,
// and moves its faults through a second one that ends in _error.
func (r *router) lossByRepublishing(n *node) Loss {
	faults := n.Name + "_error"
	if r.exchanges[n.Name] != nil && r.exchanges[faults] != nil && r.route(faults, anyKey).leadsNowhere() {
		return Loss{Risk: NoRoute, Exchange: faults}
	}
	return Loss{}
}

func (rt *route) leadsNowhere() bool { return len(rt.targets) == 0 && !rt.opaque }
