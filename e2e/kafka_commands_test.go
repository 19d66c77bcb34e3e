package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// securedKafka is a real broker with TLS, SCRAM and ACLs.
type securedKafka struct {
	*lab.ApacheKafka
	security *lab.ApacheSecurity
	binary   string
}

// TestKafkaCommands follows the manual on a real broker: its ACLs, its logins, and each kafka-* command of the runbooks and alerts.
func TestKafkaCommands(t *testing.T) {
	t.Parallel()
	lab.NeedApacheKafka(t)
	k := securedKafka{security: lab.NewApacheSecurity(t, "poisonwatch", "stranger"), binary: lab.BuildExporter(t)}
	k.ApacheKafka = lab.NewApacheKafka(t, lab.ApacheSetup{Secure: k.security})
	grants := kafkaCommands(t, "../docs/security.md")
	grants = slices.DeleteFunc(grants, func(command string) bool { return !strings.Contains(command, "User:poisonwatch ") })
	if len(grants) == 0 {
		t.Fatal("the manual gives no ACLs for the exporter's user")
	}
	for _, grant := range grants {
		_, err := k.Shell(t.Context(), strings.ReplaceAll(grant, "kafka-1:9092", k.Addr()))
		must(t, err)
	}
	t.Run("the documented ACLs are enough, over TLS and SCRAM", k.logins)
	t.Run("the status page, on a phone", k.statusPage)
	t.Run("the commands work, with the ACLs that they name", k.runbookCommands)
}

func (k securedKafka) logins(t *testing.T) {
	_, err := k.StagePoison("billing", "orders")
	must(t, err)
	ca := "--kafka.tls.ca-file=" + k.security.CA.CertFile
	for _, c := range []struct {
		user, password, mechanism string
		args                      []string
		code                      int
		want                      []string
	}{
		{"poisonwatch", k.security.Password, "SCRAM-SHA-512", []string{"check", ca, "--watch=4s", "--kafka.stall-after=1s"}, 2, []string{"billing", "offset 5", ": fully read"}},
		{"poisonwatch", k.security.Password, "SCRAM-SHA-256", []string{"explain", ca, "--group=billing"}, 0, []string{"--to-offset 6"}},
		{"stranger", k.security.Password, "SCRAM-SHA-512", []string{"check", ca, "--watch=1s"}, 3, []string{"may see no"}},
		{"poisonwatch", "wrong", "SCRAM-SHA-512", []string{"check", ca, "--watch=1s"}, 3, []string{"authentication failed"}},
		{"poisonwatch", k.security.Password, "SCRAM-SHA-512", []string{"check", "--kafka.tls", "--watch=1s"}, 3, []string{"unknown authority"}},
		{"poisonwatch", k.security.Password, "SCRAM-SHA-512", []string{"check", "--watch=1s"}, 3, []string{"TLS"}},
	} {
		cmd := exec.Command(k.binary, append(c.args, "--kafka.broker="+k.SecureAddr(), "--kafka.sasl.mechanism="+c.mechanism, "--kafka.sasl.username="+c.user)...)
		cmd.Env = append(os.Environ(), "POISONWATCH_KAFKA_SASL_PASSWORD="+c.password)
		out, _ := cmd.CombinedOutput() // the exit code is checked below
		if cmd.ProcessState.ExitCode() != c.code || !containsAll(string(out), c.want...) {
			t.Errorf("%s exits %d, want %d and %q:\n%s", cmd, cmd.ProcessState.ExitCode(), c.code, c.want, out)
		}
	}
}

// kafkaEffect is what a command must do. Kafka's tools exit 0 after many errors, so their output tells.
type kafkaEffect struct {
	// command is a part of the commands that this is about.
	command string
	// prints is a regular expression.
	prints string
	// needs is the ACL that the command needs besides the exporter's. Without it, the command must not work.
	needs func(*kadm.ACLBuilder) *kadm.ACLBuilder
}

var kafkaEffects = []kafkaEffect{
	{"kafka-consumer-groups.sh .*--describe", `\s0\s+5\s+11\s+6\s`, nil},
	{"kafka-streams-groups.sh .*--describe", `shop-streams\s+streamed\s+0\s`, nil},
	{"kafka-share-groups.sh .*--describe", `shop-share\s+shared\s+0\s`, nil},
	{"--dry-run", `\s0\s+6\s`, nil},
	{"--execute", `\s0\s+6\s`, func(b *kadm.ACLBuilder) *kadm.ACLBuilder { return b.Groups("*").Operations(kadm.OpRead) }},
	{"--delete", "was successful", func(b *kadm.ACLBuilder) *kadm.ACLBuilder { return b.Groups("*").Operations(kadm.OpDelete) }},
	{"kafka-configs.sh .*--alter", "Completed updating", func(b *kadm.ACLBuilder) *kadm.ACLBuilder { return b.Topics("*").Operations(kadm.OpAlterConfigs) }},
	{"kafka-configs.sh", "retention.bytes=", nil},
	{" describe-producers", `(?m)\s11\s*$`, nil},
	{" list$", "Ongoing", func(b *kadm.ACLBuilder) *kadm.ACLBuilder { return b.TransactionalIDs("*").Operations(kadm.OpDescribe) }},
	{" find-hanging", "StartOffset", nil},
	// The test adds a describe-producers, which must then show no open transaction.
	{" abort", `(?m)\sNone\s*$`, func(b *kadm.ACLBuilder) *kadm.ACLBuilder { return b.Clusters().Operations(kadm.OpClusterAction) }},
}

func (k securedKafka) runbookCommands(t *testing.T) {
	k.stageNewerGroups(t)
	runbooks, _ := filepath.Glob("../alerts/runbooks/*.md")
	// The rules' own tests hold the commands of the alerts, as Prometheus fills them in.
	alerts, _ := filepath.Glob("../alerts/tests/*.yml")
	commands := kafkaCommands(t, append(runbooks, alerts...)...)
	for _, command := range commands {
		if strings.Contains(command, "--dry-run") {
			commands = append(commands, strings.Replace(command, "--dry-run", "--execute", 1))
		}
	}
	for i, command := range commands {
		at := slices.IndexFunc(kafkaEffects, func(e kafkaEffect) bool { return regexp.MustCompile(e.command).MatchString(command) })
		if at < 0 {
			t.Errorf("the test does not know what this must do: %s", command)
			continue
		}
		k.expectEffect(t, k.stageFor(t, command, i), kafkaEffects[at])
	}
}

// stageNewerGroups starts a group on the Streams protocol and a share group, which the classic tool cannot describe.
func (k securedKafka) stageNewerGroups(t *testing.T) {
	clients := lab.NewClients(t)
	for _, app := range []lab.App{
		{Framework: lab.Streams, Group: "shop-streams", Topic: "streamed", Properties: map[string]string{"group.protocol": "streams", "commit.interval.ms": "100"}},
		{Framework: lab.JavaShare, Group: "shop-share", Topic: "shared"},
	} {
		app.Broker = k.Addr()
		must(t, k.CreateTopic(app.Topic, 1, nil))
		running, err := clients.Start(app, lab.Behaviour{})
		must(t, err)
		lab.Await(t, app.Group+" to work", func() bool {
			must(t, k.Produce(app.Topic, 0, lab.Order(1)))
			return len(running.Handled()) > 1
		})
	}
}

// stageFor gives a command a group of its own at offset 5 of 11, and returns it with its placeholders and the login filled in.
func (k securedKafka) stageFor(t *testing.T, command string, number int) string {
	group, topic := fmt.Sprint("billing-", number), fmt.Sprint("orders-", number)
	must(t, k.CreateTopic(topic, 1, nil))
	must(t, k.Produce(topic, 0, lab.Integers(11)...))
	must(t, k.Commit(group, topic, 0, 5))
	if strings.Contains(command, "kafka-transactions") {
		_, err := k.Transact(topic, 0, lab.Integers(2)...)
		must(t, err)
	}
	if strings.Contains(command, " abort") {
		command += " && kafka-transactions.sh --bootstrap-server ADDRESS describe-producers --topic TOPIC --partition PARTITION"
	}
	address := k.SecureAddr() + " --command-config " + k.security.CommandConfig(t, "poisonwatch")
	return strings.NewReplacer("ADDRESS", address, "kafka:9092", address, "STREAMS_GROUP", "shop-streams", "SHARE_GROUP", "shop-share",
		"GROUP", group, "'billing'", group, "TOPIC", topic, "PARTITION", "0", "NEXT", "6", "OFFSET", "11").Replace(command)
}

func (k securedKafka) expectEffect(t *testing.T, command string, effect kafkaEffect) {
	works := func() (string, bool) {
		out, err := k.Shell(t.Context(), command)
		return out, err == nil && regexp.MustCompile(effect.prints).MatchString(out) && !strings.Contains(out, "Error")
	}
	if effect.needs != nil {
		if out, ok := works(); ok {
			t.Errorf("this needs no further ACL: %s\n%s", command, out)
		}
		acl := effect.needs(kadm.NewACLs()).ResourcePatternType(kadm.ACLPatternLiteral).Allow("User:poisonwatch").AllowHosts("*")
		must(t, k.Admin(func(ctx context.Context, admin *kadm.Client) error {
			_, err := admin.CreateACLs(ctx, acl)
			return err
		}))
		defer k.revoke(t, acl)
	}
	if out, ok := works(); !ok {
		t.Errorf("%s\nprints no match of %s:\n%s", command, effect.prints, out)
	}
}

func (k securedKafka) revoke(t *testing.T, acl *kadm.ACLBuilder) {
	must(t, k.Admin(func(ctx context.Context, admin *kadm.Client) error {
		_, err := admin.DeleteACLs(ctx, acl)
		return err
	}))
}

var kafkaCommand = regexp.MustCompile("kafka-[a-z-]+(\\.sh)? --bootstrap-server [^`\n]*")

// kafkaCommands returns each different command for Kafka's tools that the files hold.
func kafkaCommands(t *testing.T, files ...string) (commands []string) {
	for _, file := range files {
		commands = append(commands, kafkaCommand.FindAllString(read(t, file), -1)...)
	}
	slices.Sort(commands)
	return slices.Compact(commands)
}
