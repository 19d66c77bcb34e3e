package kafka

import (
	"context"
	"net/url"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// connectProtocol is the protocol type of the groups in which Connect's workers share out their tasks.
const connectProtocol = "connect"

// connectWorkers returns the addresses that the members of such groups advertise. A group that rebalances shows none.
func connectWorkers(ctx context.Context, b *broker, groups []string) ([]*url.URL, error) {
	if len(groups) == 0 {
		return nil, nil
	}
	req := kmsg.NewPtrDescribeGroupsRequest()
	req.Groups = groups
	resp, err := req.RequestWith(ctx, b)
	if err != nil {
		return nil, err
	}
	var workers []*url.URL
	for _, g := range resp.Groups {
		for _, m := range g.Members {
			metadata := kbin.Reader{Src: m.ProtocolMetadata}
			metadata.Int16() // the version
			if address, err := url.Parse(metadata.String()); err == nil && (address.Scheme == "http" || address.Scheme == "https") {
				workers = append(workers, address)
			}
		}
	}
	return workers, nil
}
