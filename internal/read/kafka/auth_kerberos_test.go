package kafka_test

import (
	"errors"
	"testing"

	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/service"
	"github.com/jcmturner/gokrb5/v8/spnego"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// acceptTicket is the server's side of RFC 4752: it verifies the ticket, and offers no security layer.
func acceptTicket(keys *keytab.Keytab) func([]byte) ([]byte, error) {
	return func(message []byte) ([]byte, error) {
		if new(gssapi.WrapToken).Unmarshal(message, false) == nil {
			return nil, nil
		}
		var token spnego.KRB5Token
		if err := token.Unmarshal(message); err != nil {
			return nil, err
		}
		if ok, client, err := service.VerifyAPREQ(&token.APReq, service.NewSettings(keys, service.DecodePAC(false))); !ok || client.UserName() != "monitor" {
			return nil, errors.Join(errors.New("bad ticket"), err)
		}
		offer := gssapi.WrapToken{Flags: 1, EC: 12, Payload: []byte{1, 0, 0, 0}}
		if err := offer.SetCheckSum(token.APReq.Ticket.DecryptedEncPart.Key, keyusage.GSSAPI_ACCEPTOR_SEAL); err != nil {
			return nil, err
		}
		return offer.Marshal()
	}
}

func TestKerberosWithARotatedKeytab(t *testing.T) {
	t.Parallel()
	kdc := lab.NewKDC(t)
	brokerKeys, err := keytab.Load(kdc.Keytab(t, "kafka/127.0.0.1"))
	if err != nil {
		t.Fatal(err)
	}
	k := standInKafka(t, "GSSAPI", acceptTicket(brokerKeys))
	old, current := kdc.Keytab(t, "monitor"), kdc.Keytab(t, "monitor")
	flags := func(more ...string) []string {
		return append(more, "sasl.mechanism=gssapi", "sasl.kerberos.config-file="+kdc.ConfigFile, "sasl.kerberos.keytab-file="+old)
	}

	source := sourceAt(t, k.Addr(), flags("sasl.kerberos.principal=monitor@LAB.TEST")...)
	wantProblem(t, source, snapshot.Authentication, "its keytab")
	rotate(t, old, current)
	wantAccess(t, source)

	wantAccess(t, sourceAt(t, k.Addr(), flags("sasl.kerberos.principal=monitor")...))
	wantProblem(t, sourceAt(t, k.Addr(), flags("sasl.kerberos.principal=monitor", "sasl.kerberos.service-name=other")...),
		snapshot.Authentication, "other/127.0.0.1", "the service name")
}
