package kafka

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// hedgeAfter is how long one address may keep us waiting for metadata before we also ask others.
const hedgeAfter = time.Second

type metadataAnswer struct {
	address string
	resp    *kmsg.MetadataResponse
	layout  *layout
	err     error
}

// askForMetadata returns one answer, or else the failures. It starts with the address that answered last. If that answer
// is in doubt, it asks one more broker: one that is sick or has just started must not make topics look deleted.
func (r *Reader) askForMetadata(ctx context.Context) (metadataAnswer, []metadataAnswer) {
	earlier := r.currentLayout()
	queue := shuffled(slices.AppendSeq(slices.Clone(r.cfg.Brokers), maps.Values(earlier.addresses)), earlier.askFirst)
	if earlier.askFirst != "" {
		queue = slices.Insert(queue, 0, earlier.askFirst)
	}
	first, failures := r.askAny(ctx, queue)
	if first.resp == nil {
		return first, failures
	}
	doubts := first.layout.doubts(earlier)
	if doubts == 0 {
		return first, nil
	}
	if len(first.layout.addresses) > 0 {
		queue = slices.Collect(maps.Values(first.layout.addresses))
	}
	if second, _ := r.askAny(ctx, shuffled(queue, first.address)); second.resp != nil && second.layout.doubts(earlier) < doubts {
		return second, nil
	}
	return first, nil
}

// askAny returns the first answer. It turns to the next address when one fails, and to two more at each hedgeAfter
// of silence, but to none after answerTimeout. Requests that lose the race run on, which keeps their connections.
func (r *Reader) askAny(ctx context.Context, queue []string) (metadataAnswer, []metadataAnswer) {
	answers := make(chan metadataAnswer, len(queue))
	started, pending := time.Now(), 0
	askNext := func() {
		if len(queue) == 0 || time.Since(started) >= answerTimeout {
			return
		}
		address := queue[0]
		queue, pending = queue[1:], pending+1
		go func() {
			resp, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, endpoint{r.conns, address})
			answers <- metadataAnswer{address: address, resp: resp, err: err}
		}()
	}
	hedge := time.NewTicker(hedgeAfter)
	defer hedge.Stop()
	var failures []metadataAnswer
	for askNext(); pending > 0; {
		select {
		case <-hedge.C:
			askNext()
			askNext()
		case answer := <-answers:
			if answer.err == nil {
				answer.layout = newLayout(answer.address, answer.resp)
				return answer, nil
			}
			failures, pending = append(failures, answer), pending-1
			askNext()
		}
	}
	return metadataAnswer{}, failures
}

// shuffled keeps a few hung addresses from hiding a live one for ever.
func shuffled(addresses []string, except string) []string {
	slices.Sort(addresses)
	addresses = slices.DeleteFunc(slices.Compact(addresses), func(address string) bool { return address == except })
	rand.Shuffle(len(addresses), func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
	return addresses
}

// askAnotherBrokerNext takes the next layout from another broker that has answered in this poll.
// A broker that is cut off from the controller would otherwise name the old leaders for ever.
func (p *poll) askAnotherBrokerNext() {
	var healthy []string
	for _, b := range p.healthyBrokers() {
		healthy = append(healthy, b.address)
	}
	changed := *p.currentLayout()
	if others := shuffled(healthy, changed.askFirst); len(others) > 0 {
		changed.askFirst = others[0]
		p.latestLayout.Store(&changed)
	}
}
