package scorecard

import (
	"context"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// startKafka starts the site's broker, and adds the flags with which the exporter reaches it.
func (s *site) startKafka(t *testing.T) {
	setup := lab.ApacheSetup{Properties: brokerDefaults.lines()}
	if !*describeOnly {
		s.kafka = lab.NewApacheKafka(t, setup)
		s.flags = append(s.flags, "--kafka.broker="+s.kafka.Addr())
		return
	}
	setup.Secure = lab.NewApacheSecurity(t, "poisonwatch")
	s.kafka = lab.NewApacheKafka(t, setup)
	describe := kadm.NewACLs().Topics("*").Groups("*").ResourcePatternType(kadm.ACLPatternLiteral).
		Operations(kadm.OpDescribe).Allow("User:poisonwatch").AllowHosts("*")
	must(t, s.kafka.Admin(func(ctx context.Context, admin *kadm.Client) error {
		_, err := admin.CreateACLs(ctx, describe)
		return err
	}))
	s.flags = append(s.flags, "--kafka.broker="+s.kafka.SecureAddr(), "--kafka.tls.ca-file="+setup.Secure.CA.CertFile,
		"--kafka.sasl.mechanism=SCRAM-SHA-512", "--kafka.sasl.username=poisonwatch", "--kafka.sasl.password="+setup.Secure.Password)
}
