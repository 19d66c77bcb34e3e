package rabbitmq_test

import (
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

// exporter returns the program, which is built once.
func exporter(t testing.TB) string {
	binary := filepath.Join(shared.dir, "poisonwatch")
	shared.build.Do(func() { must(t, os.Rename(lab.BuildExporter(t), binary)) })
	return binary
}

// tryExplain runs the explain command on a queue of the stage.
func (s *stage) tryExplain(queue string, more ...string) (string, error) {
	flags := []string{"explain", "--rabbitmq.url=http://" + s.user + ":secret@" + shared.broker.Address + "/api/", "--vhost=" + s.Name, "--queue=" + queue}
	out, err := exec.Command(exporter(s.t), append(flags, more...)...).CombinedOutput()
	s.t.Logf("%s", out)
	return string(out), err
}

func (s *stage) explain(queue string, more ...string) string {
	s.t.Helper()
	out, err := s.tryExplain(queue, more...)
	if err != nil {
		s.t.Fatal(err)
	}
	return out
}

func (s *stage) expectText(out string, parts ...string) {
	s.t.Helper()
	for _, part := range parts {
		if !strings.Contains(out, part) {
			s.t.Errorf("the output lacks %q", part)
		}
	}
}

func TestExplainQueue(t *testing.T) {
	s := newStage(t)
	explain, expect := s.tryExplain, s.expectText
	const nasty = `-it's "dead"; $(echo no) (nghĩa địa)`
	s.Allow(s.user, ".*")
	s.Policy("house rules", "dead", lab.Table{"message-ttl": 86_400_000, "max-length-bytes": 9_007_199_254_740_993})
	s.OperatorPolicy("ceiling", "dead", lab.Table{"message-ttl": 3_600_000})
	s.Queue(nasty, nil)
	s.Queue("work", args(dlx, "", dlk, nasty))
	s.Queue("soft.dlq", args("queue-type", "quorum", "max-length", 100, "overflow", "reject-publish"))
	s.Queue("soft", args(dlx, "", dlk, "soft.dlq"))
	s.Queue("stream.dlq", args("queue-type", "stream"))
	s.Publish(nasty, 20, lab.Poison, lab.StackTrace())
	s.RequeueLoop("work")
	s.awaitValue(20, "error_queue_messages", nasty)
	s.awaitValue(8, "error_queue_bytes_per_message", nasty, "part", "body")

	out, err := explain(nasty, "--rabbitmq.sample-headers")
	must(t, err)
	expect(out, `Fed by: "work"`, "Unbounded error queue", "8 bytes of body and 1", "java.lang.IllegalStateException (20)",
		`message-ttl: 3600000 ms (1h0m0s), from operator policy "ceiling"`, `max-length-bytes: 9007199254740993, from policy "house rules"`)

	for _, queue := range []string{nasty, "soft.dlq", "stream.dlq"} {
		s.awaitValue(1, "error_queue_unbounded", queue)
		out, err := explain(queue)
		must(t, err)
		beforeCommand, _, _ := strings.Cut(out, "set_policy")
		expect(beforeCommand, "deletes")
		_, err = shared.broker.Shell(t.Context(), regexp.MustCompile(`rabbitmqctl set_policy .*`).FindString(out))
		must(t, err)
	}
	for _, queue := range []string{nasty, "soft.dlq", "stream.dlq"} {
		s.awaitValue(0, "error_queue_unbounded", queue)
	}
	var policy struct{ Definition map[string]int64 }
	must(t, shared.broker.API(http.MethodGet, "policies/"+s.Name+"/"+url.PathEscape("bound-"+nasty), nil, &policy))
	if d := policy.Definition; len(d) != 3 || d["message-ttl"] != 86_400_000 || d["max-length-bytes"] != 9_007_199_254_740_993 || s.Ready(nasty) != 20 {
		t.Errorf("the command changed the policy's keys, or lost messages: %v", d)
	}

	lab.Await(t, "the loop to show", func() bool {
		out, err = explain("work")
		must(t, err)
		return strings.Contains(out, "a likely loop")
	})
	expect(out, "not an error queue", "Its failed messages go to", `of user "guest"`, "from the queue's argument x-dead-letter-exchange")

	out, err = explain("sofd.dlq")
	if expect(out, `nearest names: "soft.dlq"`); err == nil {
		t.Error("an unknown queue is no error")
	}
}
