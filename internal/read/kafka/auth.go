package kafka

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"

	promconfig "github.com/prometheus/common/config"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/poisonwatch/poisonwatch/internal/config"
)

// ClientOptions returns the options, for TLS and SASL, that let a client into the cluster. The caller adds the seed brokers.
// Each new connection reads its certificates and secrets again, so a rotation needs no restart.
// They are also read once here, to fail early.
func ClientOptions(cfg config.Kafka) ([]kgo.Opt, error) {
	opts := []kgo.Opt{kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) {
		return dial(ctx, cfg, address)
	})}
	if cfg.TLS != nil {
		if _, err := promconfig.NewTLSConfig(cfg.TLS); err != nil {
			return nil, fmt.Errorf("TLS: %w; the files must be PEM, not JKS or PKCS #12, with an unencrypted key", err)
		}
	}
	if cfg.SASL.Mechanism != "" {
		mechanism, err := saslMechanism(cfg.SASL)
		if err != nil {
			return nil, fmt.Errorf("SASL: %w", err)
		}
		opts = append(opts, kgo.SASL(mechanism))
	}
	return opts, nil
}

func dial(ctx context.Context, cfg config.Kafka, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: answerTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, &stepError{connecting, err}
	}
	if cfg.TLS == nil {
		return &openingConn{Conn: conn}, nil
	}
	secured, err := startTLS(ctx, conn, cfg.TLS, address)
	if err != nil {
		conn.Close()
		return nil, &stepError{securing, err}
	}
	return &openingConn{Conn: secured}, nil
}

func startTLS(ctx context.Context, conn net.Conn, settings *promconfig.TLSConfig, address string) (net.Conn, error) {
	cfg, err := promconfig.NewTLSConfig(settings)
	if err != nil {
		return nil, err
	}
	if cfg.ServerName == "" {
		if cfg.ServerName, _, err = net.SplitHostPort(address); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 2*answerTimeout) // TLS 1.2 takes two answers
	defer cancel()
	secured := tls.Client(conn, cfg)
	return secured, secured.HandshakeContext(ctx)
}
