package kafka_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// bearerKafka accepts a login whose fields after "auth=Bearer " pass the test.
func bearerKafka(t *testing.T, accepts func(fields []string) bool) *lab.Kafka {
	t.Helper()
	return standInKafka(t, "OAUTHBEARER", func(message []byte) ([]byte, error) {
		_, fields, _ := strings.Cut(strings.TrimRight(string(message), "\x01"), "auth=Bearer ")
		if !accepts(strings.Split(fields, "\x01")) {
			return nil, errors.New("invalid_token")
		}
		return nil, nil
	})
}

func TestRotatedTokenFile(t *testing.T) {
	t.Parallel()
	k := bearerKafka(t, func(fields []string) bool { return fields[0] == secretPrefix+"-new" })
	file := secretFile(t, secretPrefix+"-old")
	source := sourceAt(t, k.Addr(), "sasl.mechanism=oauthbearer", "sasl.token-file="+file)
	wantProblem(t, source, snapshot.Authentication, "invalid_token", "has not expired")
	rotate(t, file, secretFile(t, secretPrefix+"-new\n"))
	wantAccess(t, source)
}

func clientCredentialsFlags(tokenURL string, more ...string) []string {
	return append(more, "sasl.mechanism=oauthbearer", "sasl.oauth2.token-url="+tokenURL, "sasl.oauth2.client-id=monitor")
}

func TestClientCredentials(t *testing.T) {
	t.Parallel()
	var issued atomic.Int32
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if id, secret, _ := r.BasicAuth(); id != "monitor" || secret != secretPrefix+"-new" || r.FormValue("scope") != "read describe" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error": "invalid_client", "error_description": %q}`, secret+r.FormValue("client_secret"))
			return
		}
		issued.Add(1)
		fmt.Fprintf(w, `{"access_token": "%s-token", "expires_in": 3600}`, secretPrefix)
	}))
	t.Cleanup(tokens.Close)
	k := bearerKafka(t, func(fields []string) bool {
		return strings.Join(fields, " ") == secretPrefix+"-token cluster=a pool=b="
	})

	file := secretFile(t, secretPrefix+"-old")
	source := sourceAt(t, k.Addr(), clientCredentialsFlags(tokens.URL, "sasl.oauth2.client-secret-file="+file,
		"sasl.oauth2.scope=read", "sasl.oauth2.scope=describe", "sasl.extension=cluster=a,pool=b=")...)
	wantProblem(t, source, snapshot.Authentication, "401 Unauthorized invalid_client", "client secret")
	rotate(t, file, secretFile(t, secretPrefix+"-new"))
	wantAccess(t, source)

	k.Down(0)
	k.Heal(0)
	wantAccess(t, source)
	if issued.Load() != 1 {
		t.Errorf("two logins in a row took %d tokens, want 1", issued.Load())
	}
}

func TestHungTokenServerIsNotBlamedOnTheBroker(t *testing.T) {
	t.Parallel()
	tokens := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() }))
	t.Cleanup(tokens.Close)
	k := bearerKafka(t, func([]string) bool { return true })
	source := sourceAt(t, k.Addr(), clientCredentialsFlags(tokens.URL, "sasl.oauth2.client-secret="+secretPrefix)...)
	awaitCause(t, source, "asking the token server")
}

func TestMSKIAMSignsWithTheDefaultCredentials(t *testing.T) {
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_PROFILE": "",
		"AWS_ACCESS_KEY_ID": "AKIDLAB", "AWS_SECRET_ACCESS_KEY": secretPrefix, "AWS_SESSION_TOKEN": "",
	} {
		t.Setenv(name, value)
	}
	k := bearerKafka(t, func(fields []string) bool {
		text, _ := base64.RawURLEncoding.DecodeString(fields[0])
		signed, err := url.Parse(string(text))
		return err == nil && signed.Host == "kafka.eu-west-1.amazonaws.com" && signed.Query().Get("Action") == "kafka-cluster:Connect" &&
			strings.HasPrefix(signed.Query().Get("X-Amz-Credential"), "AKIDLAB/") && signed.Query().Has("X-Amz-Signature")
	})
	withRegion := func(region string) []string {
		return []string{"sasl.mechanism=aws_msk_iam", "sasl.aws-region=" + region, "no-tls"}
	}
	wantAccess(t, sourceAt(t, k.Addr(), withRegion("eu-west-1")...))
	wantProblem(t, sourceAt(t, k.Addr(), withRegion("us-east-1")...), snapshot.Authentication, "AWS credentials and region")
}
