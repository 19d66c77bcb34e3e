package lab

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// CreateTopics creates many topics of one partition at once, and returns their names.
func (k *Stage) CreateTopics(n int) ([]string, error) {
	topics := make([]string, n)
	for i := range topics {
		topics[i] = fmt.Sprint("orders-", i)
	}
	return topics, k.Admin(func(ctx context.Context, admin *kadm.Client) error {
		created, err := admin.CreateTopics(ctx, 1, 1, nil, topics...)
		return errors.Join(err, created.Error())
	})
}

// WriteAndCommit gives each topic n orders of about a kilobyte, and commits past them as a healthy group would.
func (k *Stage) WriteAndCommit(group string, topics []string, n int) error {
	const line = `{"sku":"item-%d","name":"A thing that somebody has ordered","count":%d,"price":12.5,"gift":false}`
	var written []*kgo.Record
	for i := range n {
		order := fmt.Appendf(nil, `{"id":%d,"customer":"c-%d","currency":"EUR","lines":[`+line, i, i, i, i)
		for len(order) < 900 {
			order = fmt.Appendf(order, ","+line, len(order), i)
		}
		order = append(order, "]}"...)
		for _, topic := range topics {
			written = append(written, &kgo.Record{Topic: topic, Value: order})
		}
	}
	if err := k.ProduceRecords(written...); err != nil {
		return err
	}
	var commits kadm.Offsets
	for _, last := range written[len(written)-len(topics):] {
		commits.AddOffset(last.Topic, 0, last.Offset+1, -1)
	}
	return k.Admin(func(ctx context.Context, admin *kadm.Client) error {
		return admin.CommitAllOffsets(ctx, group, commits)
	})
}
