package lab

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// ApacheSecurity is a TLS listener with SCRAM logins, on a cluster that enforces ACLs. Its users start with no ACL.
// The plaintext listener stays, for staging, and may do anything.
type ApacheSecurity struct {
	// CA signed the brokers' certificate.
	CA Certificate
	// Password is the same for every user, with SCRAM-SHA-256 and with SCRAM-SHA-512.
	Password string

	users    []string
	keyStore string
}

// NewApacheSecurity makes the certificates for a cluster with these users.
func NewApacheSecurity(t testing.TB, users ...string) *ApacheSecurity {
	t.Helper()
	s := &ApacheSecurity{CA: NewCA(t), Password: "lab-secret", users: users, keyStore: filepath.Join(t.TempDir(), "broker.pem")}
	broker := s.CA.Issue(t)
	key, err := x509.MarshalPKCS8PrivateKey(broker.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	store := append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: broker.Leaf.Raw})...)
	if err := os.WriteFile(s.keyStore, store, 0o600); err != nil {
		t.Fatal(err)
	}
	return s
}

const scramModule = "org.apache.kafka.common.security.scram.ScramLoginModule required"

func (s *ApacheSecurity) properties() []string {
	if s == nil {
		return nil
	}
	return []string{
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users=User:ANONYMOUS",
		"ssl.keystore.type=PEM",
		"ssl.keystore.location=" + s.keyStore,
		"sasl.enabled.mechanisms=SCRAM-SHA-256,SCRAM-SHA-512",
		"listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=" + scramModule + ";",
		"listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=" + scramModule + ";",
	}
}

func (s *ApacheSecurity) formatArgs() (args []string) {
	if s == nil {
		return nil
	}
	for _, user := range s.users {
		for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
			args = append(args, "--add-scram", fmt.Sprintf("%s=[name=%s,password=%s]", mechanism, user, s.Password))
		}
	}
	return args
}

// CommandConfig writes the file with which Kafka's own tools log in as a user, for their --command-config.
func (s *ApacheSecurity) CommandConfig(t testing.TB, user string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "client.properties")
	lines := []string{
		"security.protocol=SASL_SSL",
		"ssl.truststore.type=PEM",
		"ssl.truststore.location=" + s.CA.CertFile,
		"sasl.mechanism=SCRAM-SHA-512",
		fmt.Sprintf("sasl.jaas.config=%s username=%q password=%q;", scramModule, user, s.Password),
	}
	if err := os.WriteFile(file, []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

// SecureAddr is the address of the first node's listener with TLS and SCRAM.
func (k *ApacheKafka) SecureAddr() string { return k.nodes[0].secureAddr }
