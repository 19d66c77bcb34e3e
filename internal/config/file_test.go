package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	promconfig "github.com/prometheus/common/config"
	"golang.org/x/text/encoding/unicode"

	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
)

const sample = `poll_interval: 30s
kafka:
  - &eu
    name: eu
    brokers: [a, b]
    tls_config: {ca_file: ca.pem, min_version: TLS13}
    sasl: {mechanism: plain, username: u, password: 007}
    topics: {exclude: [scratch-*]}
    dead_letter_topics: {include: ["*.failed"], exclude: "/x{1,2}/"}
    dead_letter_sources:
      - {topic: graveyard, source: orders}
  - <<: *eu
    name: us
    brokers: c
rabbitmq:
  - url: https://rabbit
    basic_auth: {username: u, password_file: /secret}
    http_headers: {X-Team: {values: [ops]}}
    proxy_url: http://proxy:3128
    loop_after: 90s
    sample_headers: Yes
    vhosts: {include: /}
schema_registry:
  url: https://registry/
  bearer_token_file: token
`

func TestFile(t *testing.T) {
	file := fileFlag(t, sample)
	dir := filepath.Dir(strings.TrimPrefix(file, "--config.file="))
	cfg := mustLoad(t, file)

	eu := DefaultKafka("a:9092", "b:9092")
	eu.Name, eu.Flags = "eu", []string{file, "--cluster=eu"}
	eu.TLS = &promconfig.TLSConfig{CAFile: filepath.Join(dir, "ca.pem"), MinVersion: promconfig.TLSVersions["TLS13"]}
	eu.SASL = SASL{Mechanism: Plain, Username: "u", Password: "007"}
	eu.Topics.Exclude = pattern.Must("scratch-*")
	eu.DeadLetters = pattern.Amendment{Include: pattern.Must("*.failed"), Exclude: pattern.Must("/x{1,2}/")}
	eu.DeadLetterSources = []DeadLetterSource{{Topic: "graveyard", Source: "orders"}}
	us := eu
	us.Name, us.Brokers, us.Flags = "us", []string{"c:9092"}, []string{file, "--cluster=us"}
	equal(t, "Kafka", cfg.Kafka, []Kafka{eu, us})

	r := cfg.RabbitMQ[0]
	equal(t, "basic_auth", r.HTTP.BasicAuth, &promconfig.BasicAuth{Username: "u", PasswordFile: "/secret"})
	equal(t, "header", r.HTTP.HTTPHeaders.Headers["X-Team"].Values, []string{"ops"})
	equal(t, "proxy", r.HTTP.ProxyURL.Host, "proxy:3128")
	equal(t, "loop_after", r.LoopAfter, 90*time.Second)
	equal(t, "switches", []bool{r.SampleHeaders, r.HTTP.FollowRedirects, r.VHosts.Allows("/"), r.VHosts.Allows("x")}, []bool{true, true, true, false})
	equal(t, "registry", cfg.SchemaRegistry.URL.String(), "https://registry")
	equal(t, "its token", cfg.SchemaRegistry.HTTP.Authorization.CredentialsFile, filepath.Join(dir, "token"))
}

func TestFileAsEditorsSaveIt(t *testing.T) {
	file := fileFlag(t, sample)
	want := mustLoad(t, file)
	crlf := strings.ReplaceAll(sample, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"CRLF": crlf, "BOM": "\ufeff" + crlf, "UTF-16": utf16, "markers": "---\n" + sample + "---\n",
		"no last newline": strings.TrimSpace(sample), "at the limit": sample + "#" + strings.Repeat(" ", maxFileSize-len(sample)-1),
	} {
		if err := os.WriteFile(strings.TrimPrefix(file, "--config.file="), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		equal(t, name, mustLoad(t, file), want)
	}
}

func TestBadFiles(t *testing.T) {
	const kafka = "kafka:\n  - brokers: a\n    "
	const rabbit = "rabbitmq:\n  - url: a\n    "
	for content, want := range map[string]string{
		"":                                          "poisonwatch.yml names no cluster",
		"kafak: []":                                 "line 1: kafak: unknown key; the keys here are kafka, poll_interval, rabbitmq, schema_registry",
		"just words":                                `line 1: the file: expected lines of "key: value"`,
		"kafka:\n  brokers: a":                      `line 2: kafka: expected a list: start each item with "- "`,
		"kafka:\n\t- brokers: a":                    "on line 2, indent with spaces, not tabs",
		"poll_interval:\u00a01s\nkafka: []":         "on line 1, replace the no-break space",
		"```yaml\nkafka: []\n```":                   "on line 1, remove the Markdown fence",
		"kafka: [{name: a}]":                        "line 1: kafka[0]: no broker address",
		"kafka: []\n---\nrabbitmq: []":              "line 2: a second YAML document",
		"kafka: [&a {<<: *a}]":                      "past the limit of 200,000 values",
		strings.Repeat("\n", maxFileSize+1):         "larger than the limit of 1 MiB",
		kafka + "stall-after: 1m":                   "line 3: kafka[0].stall-after: unknown key",
		kafka + "stall_after: 120":                  `line 3: kafka[0].stall_after: bad duration "120"`,
		kafka + "stall_after: -1m":                  `line 3: kafka[0].stall_after: bad duration "-1m"`,
		kafka + "brokers: b":                        "line 3: kafka[0].brokers: the key is given twice",
		kafka + "probe: maybe":                      `line 3: kafka[0].probe: "maybe" is neither true nor false`,
		kafka + "tls: {ca_file: x}":                 "line 3: kafka[0].tls: expected a single value",
		kafka + "groups: {include: [a, '/(/']}":     `line 3: kafka[0].groups.include[1]: bad pattern "/(/"`,
		kafka + "always_on: [*.sink]":               "put quotes around a value that starts with *",
		kafka + "overrides: [{always_on: true}]":    "line 3: kafka[0].overrides[0]: needs a group pattern",
		kafka + "overrides: [{group: a}]":           "line 3: kafka[0].overrides[0]: changes nothing",
		kafka + "overrides: [{tolerated_lag: -1}]":  `tolerated_lag: "-1" is not a whole number of 0 or more`,
		kafka + "dead_letter_sources: [{topic: a}]": "needs both topic and source",
		kafka + "sasl: hunter2":                     `line 3: kafka[0].sasl: expected lines`,
		kafka + "sasl: {password:hunter2}":          "line 3: kafka[0].sasl: a key has no value",
		kafka + "sasl: {password: a,hunter2}":       "quotes around a value that has a comma",
		kafka + "sasl: {password hunter2}":          "line 3: kafka[0].sasl: a key has no value",
		rabbit + "bearer_token: !hunter2":           "line 3: rabbitmq[0].bearer_token: put quotes around a value that starts with !",
		rabbit + "bearer_token: &hunter2":           "line 3: rabbitmq[0].bearer_token: put quotes around",
		rabbit + "bearer_token: ${TOKEN:-hunter2}":  "line 3: write a variable as ${NAME}",
		kafka + "sasl: {password: ${PATH}}":         "on line 3, put quotes around a ${NAME}",
		kafka + `tls_config: {ca_file: "C:\certs"}`: "on line 3, put a Windows path in single quotes",
		"kafka:\n  - brokers: [[::1]:9092]":         "on line 2, put quotes around an IPv6 address",
		kafka + "\n  - brokers: b:port":             `line 4: kafka[1]: bad broker address "b:port"`,
		"\npoll_interval: 500ms":                    "line 2: poll_interval: 500ms is too short",
		kafka + "sasl: {password: *hunter2}":        "line 3: an alias to no anchor",
		kafka + "name: ${NOT_SET_ANYWHERE}":         "line 3: ${NOT_SET_ANYWHERE} is not set",
		rabbit + "basic_auth: {pasword: hunter2}":   "line 3: rabbitmq[0].basic_auth.pasword: unknown key",
		rabbit + "http_headers: {X: {value: a}}":    "line 3: rabbitmq[0].http_headers.X.value: unknown key",
		rabbit + "proxy_url: http://u:hunter2":      "line 3: rabbitmq[0].proxy_url: not a valid URL",
		rabbit + "oauth2: {client_id: a}":           "line 2: rabbitmq[0]: oauth2 token_url must be configured",
	} {
		refused(t, want, fileFlag(t, content))
	}
}

func TestAliasesAreCountedBeforeAnythingIsDecoded(t *testing.T) {
	for _, list := range []string{"[" + strings.Repeat("a,", 1000) + "]", strings.Repeat("a,", 1000)} {
		content := "kafka:\n- stall_after: never\n  always_on: &many " + list + strings.Repeat("\n- always_on: *many", 200)
		refused(t, "past the limit of 200,000 values", fileFlag(t, content))
	}
}

func TestVariables(t *testing.T) {
	t.Setenv("PASSWORD", `p: "#${X} `)
	t.Setenv("LIMIT", "5")
	k := mustLoad(t, fileFlag(t, `
kafka:
  - brokers: a # ${NOT_SET_ANYWHERE}
    max_series: ${LIMIT}
    sasl:
      mechanism: plain
      username: $ConnectionString$${LIMIT}
      password: ${PASSWORD}
`)).Kafka[0]
	equal(t, "sasl", k.SASL, SASL{Mechanism: Plain, Username: "$ConnectionString${LIMIT}", Password: `p: "#${X} `})
	equal(t, "max_series", k.MaxSeries, 5)
}

func FuzzFile(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, content string) {
		if err := newFile().parse([]byte(content), ""); err != nil && strings.Contains(err.Error(), "config.") && !strings.Contains(content, "config") {
			t.Errorf("the error names a Go type: %v", err)
		}
	})
}
