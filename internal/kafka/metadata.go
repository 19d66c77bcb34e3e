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
	layout  layout
	err     error
}

// askForMetadata starts with the address that answered last. If topics are missing, it asks one more
// broker: a sick one, or one that has just started, must not make them look deleted.
func (r *Reader) askForMetadata(ctx context.Context) (metadataAnswer, []metadataAnswer) {
	queue := shuffled(slices.AppendSeq(slices.Clone(r.cfg.Brokers), maps.Values(r.layout.addresses)), r.layout.informant)
	if r.layout.informant != "" {
		queue = slices.Insert(queue, 0, r.layout.informant)
	}
	first, failures := r.askAny(ctx, queue, requestTimeout)
	gaps := first.layout.gaps(r.layout)
	if first.resp == nil || gaps == 0 {
		return first, failures
	}
	if len(first.layout.addresses) > 0 {
		queue = slices.Collect(maps.Values(first.layout.addresses))
	}
	if second, _ := r.askAny(ctx, shuffled(queue, first.address), 2*hedgeAfter); second.resp != nil && second.layout.gaps(r.layout) < gaps {
		return second, nil
	}
	return first, nil
}

// askAny turns to the next address when one fails, and to two more at each hedgeAfter of silence.
func (r *Reader) askAny(ctx context.Context, queue []string, timeout time.Duration) (metadataAnswer, []metadataAnswer) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	answers := make(chan metadataAnswer, len(queue))
	pending := 0
	askNext := func() {
		if len(queue) == 0 {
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
	var winner metadataAnswer
	var failures []metadataAnswer
	for askNext(); pending > 0; {
		select {
		case <-hedge.C:
			askNext()
			askNext()
		case answer := <-answers:
			pending--
			if answer.err != nil {
				failures = append(failures, answer)
				if ctx.Err() == nil {
					askNext()
				}
			} else if winner.resp == nil {
				winner, queue = answer, nil
				winner.layout = newLayout(answer.address, answer.resp)
				cancel()
			}
		}
	}
	return winner, failures
}

// shuffled keeps a few hung addresses from hiding a live one for ever.
func shuffled(addresses []string, except string) []string {
	slices.Sort(addresses)
	addresses = slices.DeleteFunc(slices.Compact(addresses), func(address string) bool { return address == except })
	rand.Shuffle(len(addresses), func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
	return addresses
}

// changeInformant turns to another broker that has answered in this poll. One that is cut off
// from the controller would otherwise name the old leaders for ever.
func (p *poll) changeInformant() {
	var healthy []string
	for _, b := range p.healthyBrokers() {
		healthy = append(healthy, b.address)
	}
	if others := shuffled(healthy, p.layout.informant); len(others) > 0 {
		p.layout.informant = others[0]
	}
}
