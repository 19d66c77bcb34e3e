package rabbitmq_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	promconfig "github.com/prometheus/common/config"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// secured is a broker with mutual TLS, which takes passwords and also tokens that its CA's key has signed.
type secured struct {
	*lab.RabbitMQ
	ca, client lab.Certificate
	tlsAddress string
	tokenURL   string
}

const clientSecret = "client-s3cret"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t testing.TB, path string, data []byte) string {
	t.Helper()
	must(t, os.WriteFile(path, data, 0o600))
	return path
}

func closedAddress(t *testing.T) string {
	port, err := lab.FreePort()
	must(t, err)
	return "127.0.0.1:" + port
}

func newSecured(t *testing.T) *secured {
	s := &secured{ca: lab.NewCA(t), tlsAddress: closedAddress(t)}
	s.client = s.ca.Issue(t)
	server := s.ca.Issue(t)
	publicKey, err := x509.MarshalPKIXPublicKey(s.ca.Leaf.PublicKey)
	must(t, err)
	_, port, _ := net.SplitHostPort(s.tlsAddress)
	s.RabbitMQ = lab.NewRabbitMQ(t,
		"management.ssl.ip = 127.0.0.1", "management.ssl.port = "+port,
		"management.ssl.cacertfile = "+s.ca.CertFile, "management.ssl.certfile = "+server.CertFile, "management.ssl.keyfile = "+server.KeyFile,
		"management.ssl.verify = verify_peer", "management.ssl.fail_if_no_peer_cert = true",
		"auth_backends.1 = internal", "auth_backends.2 = rabbit_auth_backend_oauth2",
		"auth_oauth2.resource_server_id = rabbitmq", "auth_oauth2.default_key = lab",
		"auth_oauth2.signing_keys.lab = "+writeFile(t, filepath.Join(t.TempDir(), "key.pem"), pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: publicKey})),
	)
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if _, secret, _ := req.BasicAuth(); secret != clientSecret {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error":"invalid_client","error_description":%q}`, "not "+secret)
			return
		}
		fmt.Fprintf(w, `{"access_token":%q,"token_type":"bearer","expires_in":3600}`, s.token(time.Hour))
	}))
	t.Cleanup(tokens.Close)
	s.tokenURL = tokens.URL
	return s
}

func (s *secured) token(life time.Duration) string {
	token, _ := jwt.NewWithClaims(jwt.SigningMethodES256, jwt.MapClaims{
		"sub": "poisonwatch", "aud": []string{"rabbitmq"}, "exp": time.Now().Add(life).Unix(),
		"scope": []string{"rabbitmq.tag:monitoring", "rabbitmq.read:*/none"},
	}).SignedString(s.ca.PrivateKey)
	return token
}

func (s *secured) watcher(t *testing.T) *watcher {
	cfg := configFor(s.tlsAddress, "guest", "guest")
	cfg.URL.Scheme = "https"
	cfg.HTTP.TLSConfig = promconfig.TLSConfig{CAFile: s.ca.CertFile, CertFile: s.client.CertFile, KeyFile: s.client.KeyFile}
	return &watcher{t: t, cfg: cfg}
}

func useOAuth(cfg *config.RabbitMQ, tokenURL, secret string) {
	cfg.HTTP.BasicAuth = nil
	cfg.HTTP.OAuth2 = &promconfig.OAuth2{ClientID: "poisonwatch", ClientSecret: promconfig.Secret(secret), TokenURL: tokenURL}
}

func TestSecuredBroker(t *testing.T) {
	t.Parallel()
	s := newSecured(t)
	t.Run("mistakes", s.mistakes)
	t.Run("rotation", s.rotation)
}

func (s *secured) mistakes(t *testing.T) {
	stranger := lab.NewCA(t)
	for name, c := range map[string]struct {
		change func(*config.RabbitMQ)
		log    string
	}{
		"mutual TLS":          {func(*config.RabbitMQ) {}, "up and fully read"},
		"OAuth 2":             {func(c *config.RabbitMQ) { useOAuth(c, s.tokenURL, clientSecret) }, "up and fully read"},
		"wrong client secret": {func(c *config.RabbitMQ) { useOAuth(c, s.tokenURL, "hunter2") }, "token server refused the client: HTTP 401 invalid_client"},
		"token server down":   {func(c *config.RabbitMQ) { useOAuth(c, "http://"+closedAddress(t), "hunter2") }, "no token from the OAuth 2 token server"},
		"no credentials":      {func(c *config.RabbitMQ) { c.HTTP.BasicAuth = nil }, "no credentials"},
		"missing password file": {func(c *config.RabbitMQ) {
			c.HTTP.BasicAuth = &promconfig.BasicAuth{PasswordFile: t.TempDir() + "/none"}
		}, "cannot be read"},
		"unknown CA":            {func(c *config.RabbitMQ) { c.HTTP.TLSConfig.CAFile = stranger.CertFile }, "unknown CA"},
		"wrong host name":       {func(c *config.RabbitMQ) { c.HTTP.TLSConfig.ServerName = "other.test" }, "another host name"},
		"no client certificate": {func(c *config.RabbitMQ) { c.HTTP.TLSConfig.CertFile, c.HTTP.TLSConfig.KeyFile = "", "" }, "client certificate"},
		"plaintext to TLS":      {func(c *config.RabbitMQ) { c.URL.Scheme = "http" }, "https://"},
		"TLS to plaintext":      {func(c *config.RabbitMQ) { c.URL.Host = s.Address }, "plaintext port"},
		"AMQP port":             {func(c *config.RabbitMQ) { c.URL = &url.URL{Scheme: "http", Host: s.AMQPAddress()} }, "15672"},
		"wrong path":            {func(c *config.RabbitMQ) { c.URL.Path = "/rabbit" }, "path_prefix"},
	} {
		t.Run(name, func(t *testing.T) {
			w := s.watcher(t)
			c.change(&w.cfg)
			w.await("an answer", func() bool { return !strings.Contains(fmt.Sprint(w.source.Report().Health), "no answer in time") })
			if w.expectLog(c.log); strings.Contains(w.log.String(), "hunter2") {
				w.fail("a secret was logged")
			}
		})
	}
}

func (s *secured) rotation(t *testing.T) {
	read := func(path string) []byte {
		data, err := os.ReadFile(path)
		must(t, err)
		return data
	}
	stranger := lab.NewCA(t).Issue(t)
	for name, c := range map[string]struct {
		use      func(http *promconfig.HTTPClientConfig, file string)
		old, new []byte
		log      string
	}{
		"password": {func(c *promconfig.HTTPClientConfig, file string) {
			c.BasicAuth = &promconfig.BasicAuth{Username: "guest", PasswordFile: file}
		}, []byte("stale"), []byte("guest\r\n"), "wrong user name or password"},
		"token": {func(c *promconfig.HTTPClientConfig, file string) {
			c.BasicAuth, c.Authorization = nil, &promconfig.Authorization{Type: "Bearer", CredentialsFile: file}
		}, []byte(s.token(-time.Hour)), []byte(s.token(time.Hour) + "\n"), "refused the token"},
		"CA": {func(c *promconfig.HTTPClientConfig, file string) {
			c.TLSConfig.CAFile = file
		}, read(stranger.CertFile), read(s.ca.CertFile), "unknown CA"},
		"client certificate": {func(c *promconfig.HTTPClientConfig, file string) {
			c.TLSConfig.CertFile, c.TLSConfig.KeyFile = file, file
		}, append(read(stranger.CertFile), read(stranger.KeyFile)...), append(read(s.client.CertFile), read(s.client.KeyFile)...), "client certificate"},
	} {
		t.Run(name, func(t *testing.T) {
			w := s.watcher(t)
			file := writeFile(t, filepath.Join(t.TempDir(), "secret"), c.old)
			c.use(&w.cfg.HTTP, file)
			w.await("a refusal", func() bool { return strings.Contains(w.log.String(), c.log) })
			w.expectHealth(0, 0)
			writeFile(t, file, c.new)
			w.awaitRead()
		})
	}
}
