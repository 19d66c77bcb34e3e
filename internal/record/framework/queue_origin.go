package framework

import (
	"net/url"
	"path"
	"slices"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// FailedQueue returns the RabbitMQ queue that a framework's headers say a message failed in, or "" if they name none.
func FailedQueue(headers []snapshot.Header) string {
	if name := firstValue(headers, []string{"NServiceBus.FailedQ", "rbs2-source-queue"}); name != "" {
		return name
	}
	// MassTransit writes rabbitmq://host/vhost/orders?options, and Wolverine rabbitmq://queue/orders.
	address, err := url.Parse(firstValue(headers, []string{"MT-Fault-InputAddress", "original-destination"}))
	if err != nil || address.Path == "" || address.Host == "exchange" {
		return ""
	}
	return path.Base(address.Path)
}

// OriginalRoute returns the exchange and routing key with which a message had arrived before Spring republished it.
// The default exchange is "".
func OriginalRoute(headers []snapshot.Header) (exchange, routingKey string, found bool) {
	const exchangeHeader = "x-original-exchange"
	found = slices.ContainsFunc(headers, func(h snapshot.Header) bool { return h.Name == exchangeHeader })
	return firstValue(headers, []string{exchangeHeader}), firstValue(headers, []string{"x-original-routingKey"}), found
}
