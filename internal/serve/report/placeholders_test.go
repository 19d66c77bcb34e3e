package report

import (
	"encoding/json"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

func TestFilledNamesSurviveAShell(t *testing.T) {
	for _, name := range []string{"orders.dlq", `it's "odd" $(echo x) \ *`, "GROUP", "a/b c"} {
		p := placeholders{values: map[string]string{"QUEUE": name}}
		command, complete := p.fill(`printf '%s\0' bound-QUEUE "QUEUE" '^QUEUE$' '{"to":"QUEUE"}' # it's a COMMENT`)
		out, err := exec.Command(lab.Need(t, "sh"), "-c", command).Output()
		if err != nil || !complete {
			t.Fatalf("%s: %v (complete: %v)", command, err, complete)
		}
		words := strings.Split(string(out), "\x00")
		var definition struct{ To string }
		if json.Unmarshal([]byte(words[3]), &definition) != nil || definition.To != name ||
			words[0] != "bound-"+name || words[1] != name || words[2] != "^"+regexp.QuoteMeta(name)+"$" {
			t.Errorf("for %q, the shell read %q", name, words)
		}
	}
}
