package phrase_test

import (
	"os/exec"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

var (
	awkwardNames = []string{
		"", "two  words", `<script>window.broken = true</script>`, `"; rm -rf nothing-here`, `'; echo ran; '`,
		"$(echo ran)", "`echo ran`", "$HOME", "*", "~", "a!b", `back\slash\`, "{a,b}", "größe",
	}
	unprintableNames = []string{"line\nbreak\n", "\x1b[2Jwiped", "bad\xffbyte", "tab\t'; echo ran; '\\", "\r\"quoted\"", "\u202eflipped", "\x01f"}
)

// wordsIn returns the arguments that a shell makes of a pasted command.
func wordsIn(t *testing.T, shell string, args []string) []string {
	t.Helper()
	line := phrase.ShellCommand(append([]string{"printf", `%s\0`}, args...))
	if !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		t.Errorf("%q is not printable", line)
	}
	command := exec.CommandContext(t.Context(), lab.Need(t, shell), "-c", line)
	command.Dir, command.Env = t.TempDir(), []string{"LC_ALL=C.UTF-8"}
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", line, err, out)
	}
	return strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")
}

func TestShellCommandSurvivesAShell(t *testing.T) {
	for shell, names := range map[string][]string{"sh": awkwardNames, "bash": append(unprintableNames, awkwardNames...)} {
		if got := wordsIn(t, shell, names); strings.Join(got, "\x00") != strings.Join(names, "\x00") {
			t.Errorf("%s read\n%q, want\n%q", shell, got, names)
		}
	}
}

func TestUnprintableNamesStayOneWordInAnOldShell(t *testing.T) {
	if got := wordsIn(t, "sh", unprintableNames); len(got) != len(unprintableNames) {
		t.Errorf("sh read %q", got)
	}
}

func TestPrintable(t *testing.T) {
	if got, want := phrase.Printable("a \"b\" \\n größe\n\x1b\xff\u202e"), `a "b" \n größe\n\x1b\xff\u202e`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
