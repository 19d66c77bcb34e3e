package rabbitmq

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"

	"al.essio.dev/pkg/shellescape"
	rabbithole "github.com/michaelklishin/rabbit-hole/v2"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// topologyPolls is how many polls one reading of the topology serves at most.
// A binding that comes or goes alone shows nowhere else, and takes that long to be seen.
const topologyPolls = 5

type topologyCache struct {
	snapshot.Topology
	problems    []snapshot.Problem
	pollsLeft   int
	fingerprint uint64
}

func (c *topologyCache) expire() { c.pollsLeft = 0 }

func (r *Reader) addTopology(ctx context.Context, snap *snapshot.RabbitMQ, exchanges int) {
	c := &r.topology
	if now := fingerprint(snap.Queues, exchanges); now != c.fingerprint || c.pollsLeft == 0 {
		c.fingerprint, c.pollsLeft = now, topologyPolls
		if fresh, problems, err := r.readTopology(ctx); err == nil {
			c.Topology, c.problems = fresh, problems
			r.addAcknowledgedStreams(ctx, snap.Queues)
		} else {
			c.Current, c.problems = false, []snapshot.Problem{r.diagnose("exchanges and bindings", err)}
			c.pollsLeft = 1
		}
	}
	c.pollsLeft--
	snap.Topology = c.Topology
	snap.Problems = append(snap.Problems, c.problems...)
}

var fingerprintSeed = maphash.MakeSeed()

// fingerprint changes when there is a sign that the routing of dead letters has. It also changes when a new
// queue's policy first shows, a few seconds in, by when its application has declared the bindings too.
func fingerprint(queues []snapshot.Queue, exchanges int) uint64 {
	sum := uint64(exchanges)
	for _, q := range queues {
		if (q.Exclusive || q.AutoDelete) && q.Arguments.DeadLetterExchange == nil {
			continue // reply queues come and go all day
		}
		words := []*string{&q.VHost, &q.Name, q.Arguments.DeadLetterExchange, q.Arguments.DeadLetterKey}
		if q.Policy != nil {
			words = append(words, q.Policy.DeadLetterExchange, q.Policy.DeadLetterKey)
		}
		var hash maphash.Hash
		hash.SetSeed(fingerprintSeed)
		for _, word := range words {
			_ = hash.WriteByte(0)
			if word != nil {
				_, _ = hash.WriteString("=" + *word)
			}
		}
		sum += hash.Sum64()
	}
	return sum
}

type listedExchange struct {
	VHost, Name, Type, Policy string
	Arguments                 object
}

func (r *Reader) readTopology(ctx context.Context) (snapshot.Topology, []snapshot.Problem, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*r.listTimeout)
	defer cancel()
	vhosts, err := listed(r.api.hole(ctx, columns("name")+"&disable_stats=true").ListVhosts())
	if err != nil {
		return snapshot.Topology{}, nil, err
	}
	exchanges, err := getList[listedExchange](ctx, r.api, "exchanges"+columns("vhost name type arguments policy")+"&disable_stats=true")
	if err != nil {
		return snapshot.Topology{}, nil, err
	}
	bindings, err := listed(r.api.hole(ctx, columns("vhost source destination destination_type routing_key")).ListBindings())
	if err != nil {
		return snapshot.Topology{}, nil, err
	}
	var problems []snapshot.Problem
	policies, err := listed(r.api.hole(ctx, columns("vhost name definition")).ListPolicies())
	if err != nil {
		problem := r.diagnose("policies, which may set alternate exchanges", err)
		problem.Optional = true
		problems = append(problems, problem)
	}
	t := snapshot.Topology{Current: true, VHosts: connect(exchanges, bindings, policies)}
	for _, vhost := range vhosts {
		// Every virtual host has built-in exchanges, so one that shows none is hidden from this user.
		// One that is being deleted is listed without a name.
		if t.VHosts[vhost.Name] == nil && vhost.Name != "" {
			t.Hidden = append(t.Hidden, vhost.Name)
		}
	}
	return t, append(problems, r.blindSpots(t, vhosts)...), nil
}

func connect(exchanges []listedExchange, bindings []rabbithole.BindingInfo, policies []rabbithole.Policy) map[string]snapshot.Exchanges {
	type policyID struct{ vhost, name string }
	definitions := make(map[policyID]rabbithole.PolicyDefinition, len(policies))
	for _, p := range policies {
		definitions[policyID{p.Vhost, p.Name}] = p.Definition
	}
	vhosts := map[string]snapshot.Exchanges{}
	for _, each := range exchanges {
		x := &snapshot.Exchange{Type: each.Type, Alternate: field[string](each.Arguments, "alternate-exchange")}
		if routesAs := field[string](each.Arguments, "x-delayed-type"); routesAs != nil && x.Type == "x-delayed-message" {
			x.Type = *routesAs
		}
		if x.Alternate == nil && each.Policy != "" {
			definition, known := definitions[policyID{each.VHost, each.Policy}]
			if name, ok := definition["alternate-exchange"].(string); ok {
				x.Alternate = &name
			}
			x.AlternateUnknown = !known
		}
		if vhosts[each.VHost] == nil {
			vhosts[each.VHost] = snapshot.Exchanges{}
		}
		vhosts[each.VHost][each.Name] = x
	}
	for _, b := range bindings {
		// The default exchange's bindings say only that each queue exists.
		if x := vhosts[b.Vhost][b.Source]; x != nil && b.Source != "" {
			x.Bindings = append(x.Bindings, snapshot.Binding{Key: b.RoutingKey, Destination: b.Destination, ToExchange: b.DestinationType == "exchange"})
		}
	}
	return vhosts
}

// blindSpots names the virtual hosts that should be watched and cannot be. The API itself answers 200 and an empty list.
func (r *Reader) blindSpots(t snapshot.Topology, vhosts []rabbithole.VhostInfo) (problems []snapshot.Problem) {
	add := func(what, cause, vhost string) {
		problems = append(problems, snapshot.Problem{
			Kind: snapshot.Permission, What: what, Cause: cause,
			Fix: fmt.Sprintf("rabbitmqctl set_permissions -p %s %s '^$' '^$' '^$'", shellescape.Quote(vhost), r.user()),
		})
	}
	if len(vhosts) == 0 {
		add("any vhost", "the user has no permission on any virtual host", "VHOST")
	}
	for _, name := range t.Hidden {
		if r.cfg.VHosts.Allows(name) {
			add(fmt.Sprintf("vhost %q", name), "the user has no permission on this virtual host; grant it, or exclude the host in the config file", name)
		}
	}
	for _, wanted := range r.cfg.VHosts.Include {
		if !slices.ContainsFunc(vhosts, func(v rabbithole.VhostInfo) bool { return wanted.Match(v.Name) }) {
			add(fmt.Sprintf("vhosts matching %q", wanted), "there is none, or the user has no permission on it", "VHOST")
		}
	}
	return problems
}

// user is the user's name, as a word for a command.
func (r *Reader) user() string {
	if auth := r.cfg.HTTP.BasicAuth; auth != nil && auth.Username != "" {
		return shellescape.Quote(auth.Username)
	}
	return "USER"
}
