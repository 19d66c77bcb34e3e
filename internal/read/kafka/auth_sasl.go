package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/aws/aws-msk-iam-sasl-signer-go/signer"
	krbclient "github.com/jcmturner/gokrb5/v8/client"
	krbconfig "github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/keytab"
	promconfig "github.com/prometheus/common/config"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/kerberos"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/poisonwatch/poisonwatch/internal/config"
)

func saslMechanism(s config.SASL) (sasl.Mechanism, error) {
	var mechanism sasl.Mechanism
	var err error
	switch {
	case s.Mechanism == config.GSSAPI:
		mechanism = kerberos.Kerberos(func(context.Context) (kerberos.Auth, error) { return kerberosAuth(s.Kerberos) })
		_, err = kerberosAuth(s.Kerberos)
	case s.Mechanism == config.AWSMSKIAM:
		mechanism = bearer(nil, func(ctx context.Context) (string, error) {
			token, _, err := signer.GenerateAuthToken(ctx, s.AWSRegion)
			return token, err
		})
	case s.OAuth2 != nil:
		var token secretFunc
		token, err = clientCredentials(s.OAuth2)
		mechanism = bearer(s.Extensions, token)
	case s.TokenFile != "":
		token := secret("", s.TokenFile)
		mechanism = bearer(s.Extensions, token)
		_, err = token(context.Background())
	default:
		password := secret(s.Password, s.PasswordFile)
		mechanism = byPassword(s.Mechanism, s.Username, password)
		_, err = password(context.Background())
	}
	return boundedMechanism{mechanism}, err
}

// boundedMechanism gives the fetching of credentials a deadline, which kgo does not, and marks its errors.
type boundedMechanism struct{ sasl.Mechanism }

func (m boundedMechanism) Authenticate(ctx context.Context, host string) (sasl.Session, []byte, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	session, first, err := m.Mechanism.Authenticate(ctx, host)
	if err != nil {
		return nil, nil, &stepError{gettingCredentials, err}
	}
	return session, first, nil
}

// secretFunc returns the present value of a password or a token.
type secretFunc func(context.Context) (string, error)

func secret(inline promconfig.Secret, file string) secretFunc {
	if file == "" {
		return promconfig.NewInlineSecret(string(inline)).Fetch
	}
	return promconfig.NewFileSecret(file).Fetch
}

func byPassword(mechanism config.Mechanism, user string, password secretFunc) sasl.Mechanism {
	if mechanism == config.Plain {
		return plain.Plain(func(ctx context.Context) (plain.Auth, error) {
			pass, err := password(ctx)
			return plain.Auth{User: user, Pass: pass}, err
		})
	}
	auth := func(ctx context.Context) (scram.Auth, error) {
		pass, err := password(ctx)
		return scram.Auth{User: user, Pass: pass}, err
	}
	if mechanism == config.ScramSHA256 {
		return scram.Sha256(auth)
	}
	return scram.Sha512(auth)
}

func bearer(extensions map[string]string, token secretFunc) sasl.Mechanism {
	return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		value, err := token(ctx)
		return oauth.Auth{Token: value, Extensions: extensions}, err
	})
}

func kerberosAuth(k *config.Kerberos) (kerberos.Auth, error) {
	keys, err := loadKeytab(k.KeytabFile)
	if err != nil {
		return kerberos.Auth{}, err
	}
	realms, err := krbconfig.Load(k.ConfigFile)
	if _, harmless := errors.AsType[krbconfig.UnsupportedDirective](err); err != nil && !harmless {
		return kerberos.Auth{}, err
	}
	name, realm, _ := strings.Cut(k.Principal, "@")
	// Active Directory does not answer the FAST negotiation.
	client := krbclient.NewWithKeytab(name, cmp.Or(realm, realms.LibDefaults.DefaultRealm), keys, realms, krbclient.DisablePAFXFAST(true))
	return kerberos.Auth{Client: client, Service: k.ServiceName}, nil
}

func loadKeytab(path string) (*keytab.Keytab, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	keys := keytab.New()
	if keys.Unmarshal(content) != nil {
		return nil, fmt.Errorf("%s is not a keytab", path) // the library's error quotes the keys
	}
	return keys, nil
}
