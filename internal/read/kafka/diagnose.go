package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const (
	fixTLSOn      = "turn TLS on with --kafka.tls, or tls: true in the file"
	fixTLSOff     = "drop the TLS settings, or use the broker's TLS port"
	fixClientCert = "give a client certificate that the broker trusts, with --kafka.tls.cert-file and --kafka.tls.key-file"
)

// diagnose names the likely mistake behind a request that got no answer from address.
// The caller fills in What.
func (r *Reader) diagnose(address string, err error) snapshot.Problem {
	cfg, at := r.cfg, established
	if failed, ok := errors.AsType[*stepError](err); ok {
		at, err = failed.step, failed.err
	}
	if at == connecting {
		return diagnoseConnect(address, !slices.Contains(cfg.Brokers, address), err)
	}
	// Once these settings have worked, a broker that hangs up or stays silent is in trouble, and no sign of a wrong setting.
	if r.hasConnected.Load() && (at == securing || at == greeting) && (hungUp(err) || timedOut(err)) {
		at = established
	}
	if p, ok := diagnoseLogin(cfg.SASL, at, err); ok {
		return p
	}
	if p, ok := diagnoseTLS(cfg.TLS != nil, at, err); ok {
		return p
	}
	switch {
	case timedOut(err):
		return advice(snapshot.Timeout, "no answer in time", "see whether the broker is frozen or overloaded, in its log and its garbage collection, and check any firewall on the way")
	case hungUp(err):
		return advice(snapshot.Unreachable, "the broker closed the connection", "")
	case strings.Contains(err.Error(), "'HTTP' in ascii"): // kgo has no type for this
		return advice(snapshot.BadResponse, "that port speaks HTTP, not Kafka's protocol", "use the port of a Kafka listener, usually 9092")
	}
	return advice(snapshot.Unreachable, err.Error(), "")
}

// diagnoseConnect explains a failed dial. advertised is true if the cluster gave us that address, and false if the user did.
func diagnoseConnect(address string, advertised bool, err error) snapshot.Problem {
	p := advice(snapshot.Unreachable, err.Error(), "check the address, and that the broker is running")
	if timedOut(err) {
		p = advice(snapshot.Timeout, "no connection to "+address+" in time", "check the address, and that no firewall drops the packets")
	}
	if advertised {
		p.Cause = fmt.Sprintf("the advertised listener %s cannot be reached: %s", address, p.Cause)
		p.Fix = "if that broker is running, make its advertised.listeners reachable from here, or bootstrap through a listener meant for this network"
	}
	return p
}

func diagnoseLogin(s config.SASL, at step, err error) (snapshot.Problem, bool) {
	var cause, fix string
	offered, refused := errors.AsType[offeredMechanisms](err)
	switch {
	case at == gettingCredentials:
		cause, fix = fmt.Sprintf("no credentials for SASL %s: %v", s.Mechanism, err), "check "+credentials(s)
	case refused:
		cause, fix = fmt.Sprintf("the broker does not accept the SASL mechanism %s: %v", s.Mechanism, offered), "set --kafka.sasl.mechanism to one of those"
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		cause, fix = fmt.Sprintf("the broker does not accept the SASL mechanism %s", s.Mechanism), "set --kafka.sasl.mechanism to one of the listener's sasl.enabled.mechanisms"
	case errors.Is(err, kerr.IllegalSaslState), at == choosingMechanism && hungUp(err):
		cause, fix = "the listener does not expect SASL", "drop the SASL settings, or use the broker's SASL port"
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		reason := strings.TrimPrefix(err.Error(), kerr.SaslAuthenticationFailed.Error())
		cause, fix = fmt.Sprintf("SASL %s authentication failed%s", s.Mechanism, reason), "check "+credentials(s)
	case at == loggingIn && hungUp(err):
		cause, fix = fmt.Sprintf("SASL %s authentication failed: the broker closed the connection", s.Mechanism), "check "+credentials(s)
	case at == firstRequest && hungUp(err) && s.Mechanism == "":
		cause, fix = "the broker closed the connection at the first request, as it does when it requires SASL authentication", "set --kafka.sasl.mechanism and its credentials"
	default:
		return snapshot.Problem{}, false
	}
	return advice(snapshot.Authentication, cause, fix), true
}

// credentials names what to check after a failed login.
func credentials(s config.SASL) string {
	switch {
	case s.Mechanism == config.GSSAPI:
		return "the principal, its keytab, the service name, and that the KDC can be reached"
	case s.Mechanism == config.AWSMSKIAM:
		return "the AWS credentials and region, and that the IAM policy allows kafka-cluster:Connect"
	case s.OAuth2 != nil:
		return "the token URL, client ID, client secret, scopes and extensions"
	case s.TokenFile != "":
		return "that the token file holds a token that has not expired, and the extensions"
	}
	return "for a wrong username or password, and that the user has a password for this mechanism"
}

func diagnoseTLS(usesTLS bool, at step, err error) (snapshot.Problem, bool) {
	alert, _ := errors.AsType[*net.OpError](err)
	switch {
	case is[x509.UnknownAuthorityError](err):
		return advice(snapshot.TLS, "the broker's TLS certificate is signed by an unknown authority (CA)", "give that CA's certificate with --kafka.tls.ca-file, or tls_config.ca_file in the file"), true
	case is[x509.HostnameError](err):
		return advice(snapshot.TLS, err.Error(), "connect by a name in the certificate, or set --kafka.tls.server-name"), true
	case is[tls.RecordHeaderError](err):
		return advice(snapshot.TLS, "the port answered in plaintext, not with TLS", fixTLSOff), true
	case strings.Contains(err.Error(), "tls alert record"): // kgo has no type for this
		return advice(snapshot.TLS, "the port expects TLS, and the connection is plaintext", fixTLSOn), true
	case alert != nil && alert.Op == "remote error":
		return advice(snapshot.TLS, "the broker refused the TLS handshake: "+alert.Err.Error(), "if it requires mutual TLS, "+fixClientCert), true

	// A proxy with no broker behind it acts like the next four too, so they do not count as TLS errors.
	case at == securing && timedOut(err):
		return advice(snapshot.Timeout, "no answer to the TLS handshake: the port may be plaintext", "if it is, "+fixTLSOff), true
	case at == securing && hungUp(err):
		return advice(snapshot.Unreachable, "the connection was closed in the TLS handshake: the port may be plaintext", "if it is, "+fixTLSOff), true
	case at == greeting && hungUp(err) && usesTLS:
		return advice(snapshot.Unreachable, "the connection was closed after the TLS handshake: the broker may require a client certificate", "if it does, "+fixClientCert), true
	case at == greeting && hungUp(err):
		return advice(snapshot.Unreachable, "the plaintext connection was closed at once: the port may expect TLS", "if it does, "+fixTLSOn), true

	case at == securing:
		return advice(snapshot.TLS, err.Error(), ""), true
	}
	return snapshot.Problem{}, false
}

func advice(kind snapshot.ProblemKind, cause, fix string) snapshot.Problem {
	return snapshot.Problem{Kind: kind, Cause: cause, Fix: fix}
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func timedOut(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
}

// hungUp takes any failed read or write for a reset, whose number differs among systems.
func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || is[*os.SyscallError](err)
}
