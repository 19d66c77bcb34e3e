package rabbitmq

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"

	"golang.org/x/oauth2"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const checkURL = "check that the URL leads to the management plugin, which usually listens on port 15672, or 15671 with TLS"

// diagnose names the likely mistake behind a failed request. It never repeats the body of an answer.
func (r *Reader) diagnose(what string, err error) snapshot.Problem {
	var p snapshot.Problem
	for _, explain := range []func(error) snapshot.Problem{r.credentialProblem, r.statusProblem, tlsProblem, answerProblem, r.networkProblem} {
		if p = explain(err); p.Kind != "" {
			break
		}
	}
	p.What = what
	return p
}

func problem(kind snapshot.ProblemKind, cause, fix string) snapshot.Problem {
	return snapshot.Problem{Kind: kind, Cause: cause, Fix: fix}
}

// credentialProblem covers what fails before the broker is asked.
func (r *Reader) credentialProblem(err error) snapshot.Problem {
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return problem(snapshot.Authentication, "a secret or certificate cannot be read: "+file.Error(), "check the file's path and mode")
	}
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		cause := strings.TrimSpace(fmt.Sprintf("the OAuth 2 token server refused the client: HTTP %d %s", refused.Response.StatusCode, refused.ErrorCode))
		return problem(snapshot.Authentication, cause, "check client_id, client_secret, scopes and token_url")
	}
	if oauth := r.cfg.HTTP.OAuth2; oauth != nil {
		if last := innermost(err); last != nil && last.URL == oauth.TokenURL || strings.Contains(err.Error(), "oauth2: ") {
			return problem(snapshot.Authentication, "no token from the OAuth 2 token server: "+plain(err), "check token_url, and the token server's own tls_config")
		}
	}
	return snapshot.Problem{}
}

func (r *Reader) statusProblem(err error) snapshot.Problem {
	status, ok := errors.AsType[*statusError](err)
	if !ok {
		return snapshot.Problem{}
	}
	switch status.code {
	case http.StatusUnauthorized:
		return r.unauthorized(status)
	case http.StatusForbidden:
		return problem(snapshot.Permission, status.Error(), "let this user make GET requests under /api/ through any proxy")
	case http.StatusNotFound:
		return problem(snapshot.BadResponse, status.Error()+": there is no management API at this path", "check the URL's path against management.path_prefix")
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return problem(snapshot.Unreachable, status.Error()+", as from a proxy that cannot reach the broker", "check the broker, then the proxy")
	case http.StatusBadRequest:
		if r.api.root().Scheme == "http" && status.reason == "" && !r.api.knownScheme.Load() {
			return problem(snapshot.BadResponse, status.Error()+", as from a port that expects TLS", "try https://")
		}
	}
	return problem(snapshot.BadResponse, status.Error(), "see the broker's log")
}

func (r *Reader) unauthorized(status *statusError) snapshot.Problem {
	auth, prefix := r.cfg.HTTP, status.Error()+": "
	switch {
	case strings.HasPrefix(status.reason, "Not ") && strings.HasSuffix(status.reason, " user"):
		return problem(snapshot.Permission, prefix+"the user lacks the tag that allows this", "rabbitmqctl set_user_tags "+r.user()+" monitoring")
	case strings.Contains(status.reason, "localhost"):
		return problem(snapshot.Authentication, prefix+"this user may log in only from the broker's own host", "create a user with the monitoring tag in place of guest")
	case auth.BasicAuth != nil:
		return problem(snapshot.Authentication, prefix+"wrong user name or password", "check the credentials")
	case auth.Authorization != nil || auth.OAuth2 != nil:
		return problem(snapshot.Authentication, prefix+"the broker refused the token", "check its expiry, audience and signing key, and that its scopes have tag:monitoring")
	default:
		return problem(snapshot.Authentication, prefix+"no credentials are configured", "set --rabbitmq.username and --rabbitmq.password-file")
	}
}

// Go has no types for a peer's TLS alerts or for a first line that is not HTTP, so those are told by their text.
func tlsProblem(err error) snapshot.Problem {
	_, unknownCA := errors.AsType[x509.UnknownAuthorityError](err)
	_, wrongName := errors.AsType[x509.HostnameError](err)
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch text := plain(err); {
	case unknownCA:
		return problem(snapshot.TLS, "the broker's certificate is signed by an unknown CA", "give that CA's certificate as ca_file")
	case wrongName:
		return problem(snapshot.TLS, "the broker's certificate is for another host name: "+text, "use that name in the URL, or set server_name")
	case badCertificate:
		return problem(snapshot.TLS, text, "renew the broker's certificate, or check this machine's clock")
	case notTLS || errors.Is(err, http.ErrSchemeMismatch):
		return problem(snapshot.TLS, "TLS was spoken to a plaintext port", "use http://, or the management plugin's TLS port, usually 15671")
	case strings.Contains(text, `malformed HTTP response "\x15\x03`):
		return problem(snapshot.TLS, "plaintext was spoken to a TLS port", "use https://")
	case strings.Contains(text, "remote error: tls:"):
		return problem(snapshot.TLS, "the broker refused the TLS handshake, as it does without a client certificate that it trusts: "+text, "check cert_file and key_file")
	}
	return snapshot.Problem{}
}

func answerProblem(err error) snapshot.Problem {
	tooLarge, overLimit := errors.AsType[*http.MaxBytesError](err)
	syntax, notJSON := errors.AsType[*json.SyntaxError](err)
	_, wrongShape := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case overLimit:
		return problem(snapshot.Limit, fmt.Sprintf("the answer is over the limit of %d MiB", tooLarge.Limit>>20), "split the virtual hosts among several users, with a source for each")
	case notJSON && strings.Contains(syntax.Error(), "'<'"):
		return problem(snapshot.BadResponse, "the answer is an HTML page, not JSON, as from a proxy or a login page", "let /api/ through the proxy, or give the broker's own address")
	case notJSON:
		return problem(snapshot.BadResponse, "the answer is not JSON, or is cut short", checkURL)
	case errors.Is(err, errLavinMQ):
		return problem(snapshot.BadResponse, err.Error(), "watch it with its own metrics: its queues count and limit messages differently from RabbitMQ's")
	case wrongShape || errors.Is(err, errNotRabbitMQ):
		return problem(snapshot.BadResponse, errNotRabbitMQ.Error(), checkURL)
	case strings.Contains(err.Error(), `malformed HTTP response "AMQP`):
		return problem(snapshot.BadResponse, "this port speaks AMQP, not HTTP", checkURL)
	}
	return snapshot.Problem{}
}

func (r *Reader) networkProblem(err error) snapshot.Problem {
	netErr, isNet := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded) || isNet && netErr.Timeout():
		return problem(snapshot.Timeout, "no answer in time", "check the broker's load, and any firewall on the way")
	case errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE):
		fix := "if the port expects TLS, use https://"
		if r.api.knownScheme.Load() {
			fix = "the broker is overloaded or restarting, or a proxy has given up on it: check its load and its log"
		} else if r.api.root().Scheme == "https" {
			fix = "check that the port speaks TLS, and whether it wants a client certificate"
		}
		return problem(snapshot.Unreachable, "the connection was closed without an answer", fix)
	}
	return problem(snapshot.Unreachable, plain(err), checkURL)
}

// innermost returns the error of the request that really failed, or nil.
func innermost(err error) (last *url.Error) {
	for {
		next, ok := errors.AsType[*url.Error](err)
		if !ok {
			return last
		}
		last, err = next, next.Err
	}
}

// plain leaves out the request's URL, which is long and, after a redirect, may hold a secret.
func plain(err error) string {
	if last := innermost(err); last != nil {
		err = last.Err
	}
	return err.Error()
}
