package kafka_test

import (
	"errors"
	"net"
	"net/netip"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

var plainLogin = []string{"sasl.mechanism=plain", "sasl.username=monitor", "sasl.password=" + secretPrefix}

// answering listens until the test ends. It gives one answer to whatever it is sent, and hangs up.
func answering(t *testing.T, answer string) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = conn.Read(make([]byte, 1<<16))
			_, _ = conn.Write([]byte(answer))
			conn.Close()
		}
	}()
	return listener
}

func TestPlaintextToATLSPort(t *testing.T) {
	t.Parallel()
	k := securedKafka(t, kfake.TLS(serverTLS(t, lab.NewCA(t))))
	wantAdvice(t, sourceAt(t, k.Addr()), "expect TLS", "--kafka.tls")

	const javaAlert = "\x15\x03\x03\x00\x02\x02\x50"
	wantProblem(t, sourceAt(t, answering(t, javaAlert).Addr().String()), snapshot.TLS, "the port expects TLS")
}

func TestTLSToAPlaintextPort(t *testing.T) {
	t.Parallel()
	// Apache Kafka takes the greeting for an oversized request and hangs up. kfake waits for the rest of it.
	wantAdvice(t, sourceAt(t, answering(t, "").Addr().String(), "tls"), "the port may be plaintext")
	awaitCause(t, sourceAt(t, securedKafka(t).Addr(), "tls"), "the port may be plaintext")
}

func TestAPortThatIsNotKafkas(t *testing.T) {
	t.Parallel()
	address := answering(t, "HTTP/1.1 400 Bad Request\r\n\r\n").Addr().String()
	wantProblem(t, sourceAt(t, address), snapshot.BadResponse, "speaks HTTP")
	wantProblem(t, sourceAt(t, address, "tls"), snapshot.TLS, "answered in plaintext")
}

func TestLoginsThatARealBrokerRefusesInWords(t *testing.T) {
	t.Parallel()
	refuse := func([]byte) ([]byte, error) { return nil, errors.New("Invalid username or password") }
	wantProblem(t, sourceAt(t, standInKafka(t, "PLAIN", refuse).Addr(), plainLogin...), snapshot.Authentication, "PLAIN authentication failed: Invalid username or password")
	wantProblem(t, sourceAt(t, standInKafka(t, "SCRAM-SHA-512", refuse).Addr(), plainLogin...), snapshot.Authentication,
		"does not accept the SASL mechanism PLAIN: it offers SCRAM-SHA-512")

	open := securedKafka(t)
	open.ControlKey(kmsg.SASLHandshake.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		open.KeepControl()
		return &kmsg.SASLHandshakeResponse{Version: req.GetVersion(), ErrorCode: kerr.IllegalSaslState.Code}, nil, true
	})
	wantProblem(t, sourceAt(t, open.Addr(), plainLogin...), snapshot.Authentication, "does not expect SASL")
}

func TestAnAdvertisedListenerThatCannotBeReached(t *testing.T) {
	t.Parallel()
	k, gone := securedKafka(t), answering(t, "")
	gone.Close()
	advertised := netip.MustParseAddrPort(gone.Addr().String())
	k.ControlKey(kmsg.Metadata.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		k.KeepControl()
		return &kmsg.MetadataResponse{Version: req.GetVersion(), Brokers: []kmsg.MetadataResponseBroker{{Host: "127.0.0.1", Port: int32(advertised.Port())}}}, nil, true
	})
	wantProblem(t, sourceAt(t, k.Addr()), snapshot.Unreachable, "the advertised listener "+advertised.String(), "advertised.listeners")
	wantProblem(t, sourceAt(t, advertised.String()), snapshot.Unreachable, "refused", "check the address")
}
