package kafka_test

import (
	"crypto/tls"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func serverTLS(t *testing.T, ca lab.Certificate) *tls.Config {
	t.Helper()
	return &tls.Config{Certificates: []tls.Certificate{ca.Issue(t).Certificate}}
}

func TestTLSWithARotatedCA(t *testing.T) {
	t.Parallel()
	ca, old := lab.NewCA(t), lab.NewCA(t)
	k := securedKafka(t, kfake.TLS(serverTLS(t, ca)))
	wantAccess(t, sourceAt(t, k.Addr(), "tls.insecure-skip-verify"))
	wantProblem(t, sourceAt(t, k.Addr(), "tls.ca-file="+ca.CertFile, "tls.server-name=kafka.test"), snapshot.TLS, "kafka.test", "--kafka.tls.server-name")

	source := sourceAt(t, k.Addr(), "tls.ca-file="+old.CertFile)
	wantProblem(t, source, snapshot.TLS, "unknown authority", "--kafka.tls.ca-file")
	rotate(t, old.CertFile, ca.CertFile)
	wantAccess(t, source)
}

func TestMutualTLSWithARotatedCertificate(t *testing.T) {
	t.Parallel()
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		ca := lab.NewCA(t)
		server := serverTLS(t, ca)
		server.ClientAuth, server.ClientCAs, server.MaxVersion = tls.RequireAndVerifyClientCert, ca.Pool(), version
		k := securedKafka(t, kfake.TLS(server))
		stranger, trusted := lab.NewCA(t).Issue(t), ca.Issue(t)
		source := sourceAt(t, k.Addr(), "tls.ca-file="+ca.CertFile, "tls.cert-file="+stranger.CertFile, "tls.key-file="+stranger.KeyFile)
		// TLS 1.3 refuses after the handshake, so the reset can overtake the alert: either way the advice is the same.
		wantAdvice(t, sourceAt(t, k.Addr(), "tls.ca-file="+ca.CertFile), "--kafka.tls.cert-file")
		wantAdvice(t, source, "a client certificate that the broker trusts")
		rotate(t, stranger.CertFile, trusted.CertFile)
		rotate(t, stranger.KeyFile, trusted.KeyFile)
		wantAccess(t, source)
	}
}

func TestPasswordsOverTLSWithLeastPermissions(t *testing.T) {
	t.Parallel()
	describe := func(resource kmsg.ACLResourceType) kfake.ACL {
		return kfake.ACL{Resource: resource, Name: "*", Pattern: kmsg.ACLResourcePatternTypeLiteral, Operation: kmsg.ACLOperationDescribe, Allow: true}
	}
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		t.Run(mechanism, func(t *testing.T) {
			t.Parallel()
			ca, password := lab.NewCA(t), secretPrefix+` ,="é`
			k := securedKafka(t, kfake.TLS(serverTLS(t, ca)), kfake.EnableSASL(), kfake.EnableACLs(), kfake.User(mechanism, "nobody", password),
				kfake.User(mechanism, "monitor", password, describe(kmsg.ACLResourceTypeTopic), describe(kmsg.ACLResourceTypeGroup)))
			trust, login := "tls.ca-file="+ca.CertFile, "sasl.mechanism="+strings.ToLower(mechanism)

			wantProblem(t, sourceAt(t, k.Addr(), trust), snapshot.Authentication, "requires SASL", "--kafka.sasl.mechanism")
			wantProblem(t, sourceAt(t, k.Addr(), trust, login, "sasl.username=nobody", "sasl.password="+password), snapshot.Permission, "no topics", "no groups")

			file := secretFile(t, secretPrefix+"-old")
			source := sourceAt(t, k.Addr(), trust, login, "sasl.username=monitor", "sasl.password-file="+file)
			wantProblem(t, source, snapshot.Authentication, "authentication failed", "wrong username or password")
			rotate(t, file, secretFile(t, password+"\r\n"))
			wantAccess(t, source)
		})
	}
}

func TestUnusableFilesStopTheStart(t *testing.T) {
	t.Parallel()
	junk := secretFile(t, "\x05\x02\x7f\xff\xff\xff"+secretPrefix)
	for flags, want := range map[string]string{
		"tls.ca-file=missing.pem":                                                           "missing.pem",
		"tls.ca-file=" + junk:                                                               "unable to use specified CA cert",
		"tls.cert-file=" + junk + " tls.key-file=" + junk:                                   "must be PEM",
		"sasl.mechanism=plain sasl.username=u sasl.password-file=missing.txt":               "missing.txt",
		"sasl.mechanism=oauthbearer sasl.token-file=missing.jwt":                            "missing.jwt",
		"sasl.mechanism=gssapi sasl.kerberos.principal=u sasl.kerberos.keytab-file=" + junk: "is not a keytab",
	} {
		_, err := openSource(t, "127.0.0.1", strings.Fields(flags)...)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secretPrefix) {
			t.Errorf("%s: got %v, want an error with %q and no secret", flags, err, want)
		}
	}
}
