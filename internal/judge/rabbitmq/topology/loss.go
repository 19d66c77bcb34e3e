package topology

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

// Loss returns the risk to a queue's dead letters. exchangesCurrent is false if the exchanges may be out of date.
func (g *Graph) Loss(q *Queue, exchangesCurrent bool) Loss {
	if q.Policy == nil {
		return Loss{}
	}
	switch l := q.Limits; {
	case l.DeliveryLimit.IsSet() && !l.Exchange.IsSet():
		return Loss{Risk: DeliveryLimitWithoutExchange}
	case !exchangesCurrent || g.exchanges == nil:
		return Loss{}
	case !l.Exchange.IsSet():
		return g.lossByRepublishing(q)
	case l.AtLeastOnce():
		return Loss{} // it keeps the dead letters that it cannot hand over
	case l.Exchange.Value != "" && g.exchanges[l.Exchange.Value] == nil:
		return Loss{Risk: MissingExchange, Exchange: l.Exchange.Value}
	case q.widest.leadsNowhere():
		return Loss{Risk: NoRoute, Exchange: l.Exchange.Value, Key: l.Key}
	}
	return Loss{}
}

// lossByRepublishing knows MassTransit, which gives a queue an exchange of the same name,
// and moves its faults through a second one that ends in _error.
func (g *Graph) lossByRepublishing(q *Queue) Loss {
	faults := q.Name + "_error"
	if g.exchanges[q.Name] != nil && g.exchanges[faults] != nil && g.route(faults, anyKey).leadsNowhere() {
		return Loss{Risk: NoRoute, Exchange: faults}
	}
	return Loss{}
}

func (rt *route) leadsNowhere() bool { return len(rt.targets) == 0 && !rt.opaque }
