package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"

	promconfig "github.com/prometheus/common/config"
)

// Mechanism is a way to log in to Kafka. The empty one means no SASL.
type Mechanism string

// The SASL mechanisms.
const (
	Plain       Mechanism = "PLAIN"
	ScramSHA256 Mechanism = "SCRAM-SHA-256"
	ScramSHA512 Mechanism = "SCRAM-SHA-512"
	OAuthBearer Mechanism = "OAUTHBEARER"
	AWSMSKIAM   Mechanism = "AWS_MSK_IAM"
	GSSAPI      Mechanism = "GSSAPI"
)

const mechanismNames = "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER, AWS_MSK_IAM or GSSAPI"

// UnmarshalText accepts any letter case and punctuation, since every client spells these its own way.
func (m *Mechanism) UnmarshalText(text []byte) error {
	bare := strings.NewReplacer("-", "", "_", "", " ", "").Replace
	name := bare(strings.ToUpper(string(text)))
	if name == "KERBEROS" {
		name = string(GSSAPI)
	}
	for _, *m = range []Mechanism{Plain, ScramSHA256, ScramSHA512, OAuthBearer, AWSMSKIAM, GSSAPI} {
		if bare(string(*m)) == name {
			return nil
		}
	}
	return fmt.Errorf("unknown mechanism %q: use %s", text, mechanismNames)
}

// SASL is how to log in to a Kafka cluster.
type SASL struct {
	Mechanism    Mechanism         `yaml:"mechanism"`
	Username     string            `yaml:"username"`
	Password     promconfig.Secret `yaml:"password"`
	PasswordFile string            `yaml:"password_file"`

	// OAUTHBEARER takes its token from one of TokenFile and OAuth2.
	TokenFile  string            `yaml:"token_file"`
	OAuth2     *OAuth2           `yaml:"oauth2"`
	Extensions map[string]string `yaml:"extensions"`

	AWSRegion string    `yaml:"aws_region"`
	Kerberos  *Kerberos `yaml:"kerberos"`
}

// OAuth2 is the client credentials grant. Its keys are spelled as in Prometheus's own configuration.
type OAuth2 struct {
	TokenURL         string               `yaml:"token_url"`
	ClientID         string               `yaml:"client_id"`
	ClientSecret     promconfig.Secret    `yaml:"client_secret"`
	ClientSecretFile string               `yaml:"client_secret_file"`
	Scopes           []string             `yaml:"scopes"`
	EndpointParams   map[string]string    `yaml:"endpoint_params"`
	TLS              promconfig.TLSConfig `yaml:"tls_config"`
}

// Kerberos is a login with a keytab.
type Kerberos struct {
	Principal   string `yaml:"principal"` // name, or name@REALM
	KeytabFile  string `yaml:"keytab_file"`
	ConfigFile  string `yaml:"config_file"`
	ServiceName string `yaml:"service_name"`
}

// finish fills in the defaults, and refuses settings that are missing or that the mechanism would ignore.
func (s *SASL) finish(broker string) error {
	byPassword := s.Mechanism == Plain || s.Mechanism == ScramSHA256 || s.Mechanism == ScramSHA512
	for _, part := range []struct {
		given, used bool
		needs       string
	}{
		{s.Username != "" || s.Password != "" || s.PasswordFile != "", byPassword, "a username and password need the mechanism PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512"},
		{s.TokenFile != "" || s.OAuth2 != nil || len(s.Extensions) > 0, s.Mechanism == OAuthBearer, "a token file, oauth2 and extensions need the mechanism OAUTHBEARER"},
		{s.AWSRegion != "", s.Mechanism == AWSMSKIAM, "an AWS region needs the mechanism AWS_MSK_IAM"},
		{s.Kerberos != nil, s.Mechanism == GSSAPI, "Kerberos settings need the mechanism GSSAPI"},
	} {
		if part.given && !part.used {
			return fmt.Errorf("%s: set --kafka.sasl.mechanism, or sasl.mechanism in the file", part.needs)
		}
	}
	switch {
	case byPassword:
		return s.checkPassword()
	case s.Mechanism == OAuthBearer:
		return s.checkToken()
	case s.Mechanism == AWSMSKIAM:
		s.finishAWS(broker)
		if s.AWSRegion == "" {
			return errors.New("the broker's name does not tell its AWS region: set --kafka.sasl.aws-region, or sasl.aws_region in the file")
		}
	case s.Mechanism == GSSAPI:
		return s.Kerberos.finish()
	}
	return nil
}

// errTwoPasswords is usually met by pasting an alert's command, which names the exporter's file, with one's own password exported.
var errTwoPasswords = errors.New("give a password or a password file, not both: if the password is in your environment, leave the file out")

func (s *SASL) checkPassword() error {
	switch {
	case s.Username == "":
		return fmt.Errorf("%s needs a username: set --kafka.sasl.username, or sasl.username in the file", s.Mechanism)
	case s.Password == "" && s.PasswordFile == "":
		return fmt.Errorf("%s needs a password: set $POISONWATCH_KAFKA_SASL_PASSWORD or --kafka.sasl.password-file, or sasl.password_file in the file", s.Mechanism)
	case s.Password != "" && s.PasswordFile != "":
		return errTwoPasswords
	}
	return nil
}

func (s *SASL) checkToken() error {
	if (s.TokenFile == "") == (s.OAuth2 == nil) {
		return errors.New("OAUTHBEARER needs either a token file or oauth2 client credentials")
	}
	o := s.OAuth2
	if o == nil {
		return nil
	}
	if u, err := url.Parse(o.TokenURL); err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("oauth2 needs a token URL without credentials, such as https://login.example.com/oauth2/token")
	}
	if o.ClientID == "" || (o.ClientSecret == "") == (o.ClientSecretFile == "") {
		return errors.New("oauth2 needs a client ID, and either a client secret or a client secret file")
	}
	return o.TLS.Validate()
}

var mskRegion = regexp.MustCompile(`\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com`)

// finishAWS prefers the broker's region to the environment's, which is where the exporter runs.
func (s *SASL) finishAWS(broker string) {
	if m := mskRegion.FindStringSubmatch(broker); m != nil {
		s.AWSRegion = cmp.Or(s.AWSRegion, m[1])
	}
	s.AWSRegion = cmp.Or(s.AWSRegion, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
}

func (k *Kerberos) finish() error {
	if k == nil || k.Principal == "" || k.KeytabFile == "" {
		return errors.New("GSSAPI needs a Kerberos principal and a keytab file")
	}
	k.ConfigFile = cmp.Or(k.ConfigFile, os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf")
	k.ServiceName = cmp.Or(k.ServiceName, "kafka")
	return nil
}
