package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	defaultKafkaPort = "9092"
	brokerExample    = "write host:port, as in --kafka.broker=kafka-1:9092,kafka-2:9092"
)

var (
	hostName     = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*$`)
	listenerName = regexp.MustCompile(`^(\w[\w+-]*)://`)
	// bracketed is a whole list, as a Java client logs it or as Python and JSON write it.
	bracketed = regexp.MustCompile(`^\s*\[([^][]*)\]\s*$`)
)

type brokerList struct {
	addresses []string
	tls       bool // an address named an SSL listener
}

// parseBrokers reads addresses as people paste them from bootstrap.servers or advertised.listeners.
func parseBrokers(texts []string) (brokerList, error) {
	joined := bracketed.ReplaceAllString(strings.Join(texts, ","), "$1")
	if strings.Contains(joined, "@") {
		return brokerList{}, errors.New("a broker address cannot hold credentials: give them as --kafka.sasl.username and $POISONWATCH_KAFKA_SASL_PASSWORD, and " + brokerExample)
	}
	var list brokerList
	for text := range strings.FieldsFuncSeq(joined, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;"'`, r) }) {
		listener := strings.ToUpper(listenerName.FindString(text))
		if strings.HasPrefix(listener, "HTTP") || strings.HasPrefix(listener, "AMQP") {
			return brokerList{}, fmt.Errorf("%q is not a Kafka broker's address: %s", text, brokerExample)
		}
		address, err := parseHostPort(strings.TrimRight(text[len(listener):], "/"))
		if err != nil {
			return brokerList{}, fmt.Errorf("bad broker address %q: %w; %s", text, err, brokerExample)
		}
		list.addresses = append(list.addresses, address)
		list.tls = list.tls || strings.HasSuffix(listener, "SSL://") || listener == "TLS://"
	}
	if len(list.addresses) == 0 {
		return brokerList{}, errors.New("no broker address: " + brokerExample)
	}
	list.addresses = slices.Compact(list.addresses)
	return list, nil
}

func parseHostPort(text string) (string, error) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = text, defaultKafkaPort
		if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
			host = text[1 : len(text)-1]
		}
	}
	if _, err := netip.ParseAddr(host); err != nil && !validHostName(host) {
		return "", errors.New("the host is neither a name nor an IP address")
	}
	if err := checkPort(port); err != nil {
		return "", err
	}
	return net.JoinHostPort(host, port), nil
}

// validHostName refuses digits and dots alone, which are a bare port or a mistyped IP address.
func validHostName(host string) bool {
	return hostName.MatchString(host) && strings.Trim(host, "0123456789.") != ""
}

func checkPort(port string) error {
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return errors.New("the port is not a number from 1 to 65535")
	}
	return nil
}
