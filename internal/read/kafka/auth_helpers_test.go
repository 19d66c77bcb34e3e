package kafka_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/alecthomas/kingpin/v2"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/poisonwatch/poisonwatch/internal/config"
	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
	"github.com/poisonwatch/poisonwatch/internal/watch"
)

// Every secret in these tests starts with this, and no message may show it.
const secretPrefix = "hunter2"

func securedKafka(t *testing.T, options ...kfake.Opt) *lab.Kafka {
	t.Helper()
	k, err := lab.StartKafka(append(options, kfake.SeedTopics(1, "orders"))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(k.Close)
	return k
}

// standInKafka plays the broker's side of a mechanism that kfake lacks. It answers each message of a login with judge.
func standInKafka(t *testing.T, mechanism string, judge func(message []byte) ([]byte, error)) *lab.Kafka {
	t.Helper()
	k := securedKafka(t)
	k.ControlKey(kmsg.SASLHandshake.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		k.KeepControl()
		resp := &kmsg.SASLHandshakeResponse{Version: req.GetVersion(), SupportedMechanisms: []string{mechanism}}
		if req.(*kmsg.SASLHandshakeRequest).Mechanism != mechanism {
			resp.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		}
		return resp, nil, true
	})
	k.ControlKey(kmsg.SASLAuthenticate.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		k.KeepControl()
		answer, err := judge(req.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes)
		resp := &kmsg.SASLAuthenticateResponse{Version: req.GetVersion(), SASLAuthBytes: answer}
		if err != nil {
			resp.ErrorCode, resp.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new(err.Error())
		}
		return resp, nil, true
	})
	return k
}

// openSource takes flags without their "--kafka." prefix.
func openSource(t *testing.T, address string, flags ...string) (*watch.Source, error) {
	t.Helper()
	cli := kingpin.New("poisonwatch", "")
	settings := config.AddFlags(cli)
	args := []string{"--kafka.broker=" + address}
	for _, flag := range flags {
		args = append(args, strings.Replace("--kafka."+flag, "kafka.no-", "no-kafka.", 1))
	}
	if _, err := cli.Parse(args); err != nil {
		t.Fatal(err)
	}
	cfg, err := settings.Load()
	if err != nil {
		t.Fatal(err)
	}
	return watch.NewKafka(cfg.Kafka[0], watch.Options{Logger: slog.New(slog.DiscardHandler)})
}

func sourceAt(t *testing.T, address string, flags ...string) *watch.Source {
	t.Helper()
	source, err := openSource(t, address, flags...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(source.Close)
	return source
}

func wantAccess(t *testing.T, source *watch.Source) {
	t.Helper()
	source.Poll(t.Context())
	if health := source.Report().Health; !health.Complete() {
		t.Fatalf("the cluster was not read: %+v", health.Problems)
	}
}

func wantProblem(t *testing.T, source *watch.Source, kind snapshot.ProblemKind, phrases ...string) {
	t.Helper()
	wantAdvice(t, source, append(phrases, "Kind:"+string(kind))...)
}

func wantAdvice(t *testing.T, source *watch.Source, phrases ...string) {
	t.Helper()
	source.Poll(t.Context())
	health := source.Report().Health
	text := fmt.Sprintf("%+v", health.Problems)
	for _, phrase := range phrases {
		if health.Complete() || !strings.Contains(text, phrase) || strings.Contains(text, secretPrefix) {
			t.Errorf("got %s, want a problem with %q and no secret", text, phrase)
		}
	}
}

// awaitCause is for a step that hangs. On a loaded machine the request's own deadline may come first, so it polls again.
func awaitCause(t *testing.T, source *watch.Source, phrase string) {
	t.Helper()
	lab.Await(t, phrase, func() bool {
		source.Poll(t.Context())
		return strings.Contains(fmt.Sprint(source.Report().Health.Problems), phrase)
	})
}

func secretFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// rotate replaces a file in one step, as Kubernetes does with a Secret.
func rotate(t *testing.T, path, replacement string) {
	t.Helper()
	if err := os.Rename(replacement, path); err != nil {
		t.Fatal(err)
	}
}
