package remedy

import (
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/command/flood"
	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func TestAPatternMatchesAWrappedException(t *testing.T) {
	const trace = "a.ListenerExecutionFailedException: failed\n\tat a.B.c\nCaused by: java.lang.RuntimeException: a RefusedError\nCaused by: java.net.SocketTimeoutException: late\n"
	letter := flood.OfRecord(0, snapshot.Record{Headers: []snapshot.Header{{Name: "x-exception-stacktrace", Value: []byte(trace)}}})
	for text, want := range map[string]Outcome{"*Timeout*": Send, "RuntimeException": Send, "*Refused*": NotSelected} {
		if got := (Replay{Exception: &pattern.Must(text)[0], OrCauses: true}).selects(letter); got != want {
			t.Errorf("%s: %s", text, got)
		}
	}
	if got := (Replay{Exception: &pattern.Must("java.net.SocketTimeoutException")[0]}).selects(letter); got != NotSelected {
		t.Errorf("the command of another row: %s", got)
	}
}
