package config

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kingpin/v2"
)

func load(args ...string) (Config, error) {
	cli := kingpin.New("poisonwatch", "").DefaultEnvars()
	flags := AddFlags(cli)
	if _, err := cli.Parse(args); err != nil {
		return Config{}, err
	}
	return flags.Load()
}

func mustLoad(t *testing.T, args ...string) Config {
	t.Helper()
	cfg, err := load(args...)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

// fileFlag writes a configuration file and returns the flag that names it.
func fileFlag(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "poisonwatch.yml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return "--config.file=" + path
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

// refused also checks that the error does not show the tests' password.
func refused(t *testing.T, want string, args ...string) {
	t.Helper()
	_, err := load(args...)
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("%.200q: got error %v, want one with %q and no password", args, err, want)
	}
}

func TestAnAddressIsEnough(t *testing.T) {
	cfg := mustLoad(t, "--kafka.broker=a:9092,b:9092", "--rabbitmq.url=http://rabbit:15672")
	equal(t, "interval", cfg.PollInterval, 15*time.Second)
	equal(t, "Kafka", cfg.Kafka, []Kafka{DefaultKafka("a:9092", "b:9092")})
	equal(t, "RabbitMQ", cfg.RabbitMQ, []RabbitMQ{DefaultRabbitMQ(cfg.RabbitMQ[0].URL)})
	equal(t, "names", cfg.Kafka[0].Name+" "+cfg.RabbitMQ[0].Name, "a:9092 rabbit:15672")
}

func TestHelpShowsTheRealDefaults(t *testing.T) {
	addresses := []string{"--kafka.broker=a", "--rabbitmq.url=b"}
	args := slices.Clone(addresses)
	for _, spec := range slices.Concat(generalFlags, kafkaTuningFlags, rabbitMQTuningFlags) {
		if spec.value != onOff && spec.value != patterns {
			args = append(args, "--"+spec.name+"="+spec.value)
		}
	}
	equal(t, "with the help's values", mustLoad(t, args...), mustLoad(t, addresses...))
}

func TestEveryFlagSetsItsKey(t *testing.T) {
	samples := map[string]string{onOff: "true", pairs: "a=b", "NAME": "plain"}
	for _, section := range []struct {
		kind  reflect.Type
		specs []flagSpec
	}{
		{reflect.TypeFor[file](), generalFlags},
		{reflect.TypeFor[kafkaEntry](), slices.Concat(kafkaConnectionFlags, kafkaTuningFlags)},
		{reflect.TypeFor[rabbitMQEntry](), slices.Concat(rabbitMQConnectionFlags, rabbitMQTuningFlags)},
		{reflect.TypeFor[registryEntry](), registryFlags},
	} {
		for _, spec := range section.specs {
			text, ok := samples[spec.value]
			if !ok {
				text = spec.value
			}
			into := reflect.New(section.kind)
			if err := (&flag{flagSpec: spec}).store(text, into); err != nil || into.Elem().IsZero() {
				t.Errorf("--%s=%s set nothing: %v", spec.name, text, err)
			}
		}
	}
}

func TestFlagBeatsEnvironmentBeatsFile(t *testing.T) {
	file := fileFlag(t, `
poll_interval: 1m
kafka:
  - {name: a, brokers: a, stall_after: 5m, detail: topic, groups: {exclude: [from-file]}}
  - {name: b, brokers: b}
`)
	t.Setenv("POISONWATCH_KAFKA_STALL_AFTER", "7m")
	t.Setenv("POISONWATCH_POLL_INTERVAL", "30s")
	t.Setenv("POISONWATCH_KAFKA_PROBE", "FALSE")
	cfg := mustLoad(t, file, "--poll.interval=2s", "--kafka.groups.exclude=from-flag")
	a, b := cfg.Kafka[0], cfg.Kafka[1]
	equal(t, "interval", cfg.PollInterval, 2*time.Second)
	equal(t, "stall_after", []time.Duration{a.StallAfter, b.StallAfter}, []time.Duration{7 * time.Minute, 7 * time.Minute})
	equal(t, "detail", []Detail{a.Detail, b.Detail}, []Detail{DetailTopic, DetailPartition})
	equal(t, "probe", a.Probe, false)
	for group, want := range map[string]bool{"from-file": false, "from-flag": false, "console-consumer-1": false, "orders": true} {
		equal(t, "watching "+group, a.Groups.Allows(group), want)
	}
}

func TestWhichClusterTheConnectionFlagsDescribe(t *testing.T) {
	login := []string{"--kafka.sasl.mechanism=plain", "--kafka.sasl.username=u", "--kafka.sasl.password=hunter2"}
	for name, tc := range map[string]struct {
		file string
		args []string
		want string
	}{
		"one beside the file's":     {"kafka: [{brokers: a}]", []string{"--kafka.broker=b"}, "a:9092= b:9092=u "},
		"the entry with no address": {"kafka: [{name: x}, {brokers: a}]", []string{"--kafka.broker=b"}, "x=u a:9092= "},
		"the file's only one":       {"kafka: [{brokers: a}]", nil, "a:9092=u "},
		"none":                      {"rabbitmq: [{url: a}]", nil, ""},
	} {
		var got strings.Builder
		for _, k := range mustLoad(t, slices.Concat(login, tc.args, []string{fileFlag(t, tc.file)})...).Kafka {
			got.WriteString(k.Name + "=" + k.SASL.Username + " ")
		}
		equal(t, name, got.String(), tc.want)
	}
	refused(t, "could mean any of the file's 2 Kafka clusters", append(login, fileFlag(t, "kafka: [{brokers: a}, {brokers: b}]"))...)
}

func TestOverridesComeBeforeTheAlwaysOnList(t *testing.T) {
	cfg := mustLoad(t, "--kafka.always-on=payments, /ledger-[a-z]{1}/", "--kafka.always-on=/a{1,2}/",
		fileFlag(t, "kafka: [{brokers: a, overrides: [{group: connect-s3, stall_after: 1d, tolerated_lag: 1}]}]"))
	var groups []string
	for _, o := range cfg.Kafka[0].Overrides {
		groups = append(groups, o.Group.String())
	}
	equal(t, "order", groups, []string{"connect-s3", "payments", "/ledger-[a-z]{1}/", "/a{1,2}/"})
	first, second := cfg.Kafka[0].Overrides[0], cfg.Kafka[0].Overrides[1]
	equal(t, "from the file", first, Override{Group: first.Group, StallAfter: new(24 * time.Hour), ToleratedLag: new(int64(1))})
	equal(t, "from the flag", second, Override{Group: second.Group, AlwaysOn: new(true)})
}

func TestNamesAreUniqueWithinASystem(t *testing.T) {
	refused(t, `kafka[1]: another Kafka cluster is named "a:9092"`, fileFlag(t, "kafka: [{brokers: a}, {brokers: 'a:9092'}]"))
	refused(t, `another RabbitMQ cluster is named "x"`, fileFlag(t, "rabbitmq: [{name: x, url: a}]"), "--rabbitmq.url=b", "--rabbitmq.name=x")

	file := fileFlag(t, "{kafka: [{name: x, brokers: a}, {name: y, brokers: b}], rabbitmq: [{name: x, url: a}]}")
	cfg := mustLoad(t, file, "--cluster=x")
	equal(t, "clusters named x", []int{len(cfg.Kafka), len(cfg.RabbitMQ)}, []int{1, 1})
	refused(t, `no cluster is named "z"; the names are x, y`, file, "--cluster=z")
}

func TestPrintedFlagsReachTheClusterWithoutSecrets(t *testing.T) {
	cfg := mustLoad(t, "--kafka.broker=SASL_SSL://a", "--kafka.tls.ca-file=ca.pem", "--kafka.stall-after=1m",
		"--kafka.sasl.mechanism=plain", "--kafka.sasl.username=u", "--kafka.sasl.password=hunter2",
		"--schema-registry.url=https://key:hunter2@registry/", "--rabbitmq.url=https://u:hunter2@rabbit/?token=hunter2", "--rabbitmq.tls.insecure-skip-verify")
	equal(t, "Kafka", cfg.Kafka[0].Flags, []string{"--kafka.broker=SASL_SSL://a", "--kafka.tls.ca-file=ca.pem",
		"--kafka.sasl.mechanism=plain", "--kafka.sasl.username=u", "--schema-registry.url=https://registry"})
	equal(t, "RabbitMQ", cfg.RabbitMQ[0].Flags, []string{"--rabbitmq.url=https://rabbit", "--rabbitmq.tls.insecure-skip-verify"})

	file := fileFlag(t, "{kafka: [{name: x}, {name: y, brokers: b}], rabbitmq: [{name: z, url: c}]}")
	cfg = mustLoad(t, file, "--kafka.broker=a")
	equal(t, "flags from the file", cfg.Kafka[1].Flags, []string{file, "--cluster=y"})
	for _, k := range cfg.Kafka {
		equal(t, "reached by its flags", mustLoad(t, k.Flags...).Kafka, []Kafka{k})
	}
	equal(t, "reached by its flags", mustLoad(t, cfg.RabbitMQ[0].Flags...).RabbitMQ, cfg.RabbitMQ)
}

func TestBadFlags(t *testing.T) {
	for want, args := range map[string]string{
		`--kafka.stall-after: bad duration "120"`:   "--kafka.stall-after=120",
		`--kafka.stall-after: bad duration "0s"`:    "--kafka.stall-after=0s",
		"the shortest is 1s":                        "--poll.interval=500ms",
		"neither partition nor topic":               "--kafka.detail=group",
		"--kafka.always-on: bad pattern":            "--kafka.always-on=^orders",
		"the quotes would be part of the name":      "--kafka.always-on='payments-*'",
		"--kafka.sasl.extension: write KEY=VALUE":   "--kafka.sasl.extension=hunter2",
		`unknown mechanism "scram": use PLAIN`:      "--kafka.sasl.mechanism=scram",
		"set --kafka.sasl.mechanism":                "--kafka.sasl.username=u --kafka.sasl.password=hunter2",
		"PLAIN needs a username":                    "--kafka.sasl.mechanism=plain --kafka.sasl.password=hunter2",
		"SCRAM-SHA-512 needs a password":            "--kafka.sasl.mechanism=scram-sha-512 --kafka.sasl.username=u",
		"not both":                                  "--kafka.sasl.mechanism=plain --kafka.sasl.username=u --kafka.sasl.password=hunter2 --kafka.sasl.password-file=f",
		"either a token file or oauth2":             "--kafka.sasl.mechanism=oauthbearer",
		"a token URL without credentials":           "--kafka.sasl.mechanism=oauthbearer --kafka.sasl.oauth2.token-url=https://u:hunter2@login",
		"oauth2 needs a client ID":                  "--kafka.sasl.mechanism=oauthbearer --kafka.sasl.oauth2.token-url=https://login",
		"needs a Kerberos principal and a keytab":   "--kafka.sasl.mechanism=kerberos",
		"TLS: exactly one of key or key_file":       "--kafka.tls.cert-file=cert.pem",
		"RabbitMQ: a password needs a username":     "--rabbitmq.url=rabbit --rabbitmq.password=hunter2",
		"RabbitMQ: give a password or a password":   "--rabbitmq.url=rabbit --rabbitmq.username=u --rabbitmq.password=hunter2 --rabbitmq.password-file=f",
		"as in --schema-registry.url=http://regist": "--schema-registry.url=ftp://u:hunter2@registry",
	} {
		refused(t, want, append(strings.Fields(args), "--kafka.broker=a")...)
	}
}

func TestMechanismSpellings(t *testing.T) {
	for text, want := range map[string]Mechanism{
		"plain": Plain, "Scram-Sha-256": ScramSHA256, "scram-sha512": ScramSHA512, "SCRAM_SHA_512": ScramSHA512,
		"OAuthBearer": OAuthBearer, "aws-msk-iam": AWSMSKIAM, "gssapi": GSSAPI, "Kerberos": GSSAPI,
	} {
		var got Mechanism
		if err := got.UnmarshalText([]byte(text)); err != nil || got != want {
			t.Errorf("%s = %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestAWSRegion(t *testing.T) {
	const iam = "--kafka.sasl.mechanism=aws_msk_iam"
	t.Setenv("AWS_DEFAULT_REGION", "")
	t.Setenv("AWS_REGION", "")
	refused(t, "set --kafka.sasl.aws-region", iam, "--kafka.broker=proxy")
	t.Setenv("AWS_REGION", "us-east-1")
	for broker, want := range map[string]string{
		"proxy": "us-east-1",
		"b-1.demo.abc123.c2.kafka.eu-west-1.amazonaws.com:9098":      "eu-west-1",
		"boot-abc.c1.kafka-serverless.ap-south-1.amazonaws.com:9098": "ap-south-1",
	} {
		equal(t, broker, mustLoad(t, iam, "--kafka.broker="+broker).Kafka[0].SASL.AWSRegion, want)
	}
}

func TestSwitchesFromTheEnvironment(t *testing.T) {
	const name = "POISONWATCH_KAFKA_TLS_INSECURE_SKIP_VERIFY"
	t.Setenv(name, "True\r")
	k := mustLoad(t, "--kafka.broker=a").Kafka[0]
	equal(t, "TLS", k.TLS != nil && k.TLS.InsecureSkipVerify, true)
	equal(t, "flags", k.Flags, []string{"--kafka.broker=a", "--kafka.tls.insecure-skip-verify"})
	t.Setenv(name, "ture")
	refused(t, "neither true nor false", "--kafka.broker=a")
}

func TestWhatTurnsTLSOn(t *testing.T) {
	for args, want := range map[string]bool{
		"--kafka.broker=PLAINTEXT://a":                                                  false,
		"--kafka.broker=sasl_ssl://a":                                                   true,
		"--kafka.broker=a --kafka.tls":                                                  true,
		"--kafka.broker=a --kafka.tls.ca-file=ca.pem":                                   true,
		"--kafka.broker=a --kafka.tls.ca-file=ca.pem --no-kafka.tls":                    false,
		"--kafka.broker=a --no-kafka.tls.insecure-skip-verify":                          false,
		"--kafka.broker=a --kafka.sasl.mechanism=aws_msk_iam --kafka.sasl.aws-region=r": true,
	} {
		equal(t, args, mustLoad(t, strings.Fields(args)...).Kafka[0].TLS != nil, want)
	}
}
