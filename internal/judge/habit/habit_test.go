package habit

import (
	"strings"
	"testing"
	"time"
)

// learn plays pauses one after the other. A pause ends in "!" if it paged, and in "~" if its consumers changed.
// "+1h" lets time pass, and "-9m" goes back, so that the next pause overlaps the last.
func learn(t *testing.T, script string) Habit {
	t.Helper()
	var habit Habit
	now := time.Unix(1_700_000_000, 0)
	for word := range strings.FieldsSeq(script) {
		length, err := time.ParseDuration(strings.TrimRight(word, "!~"))
		if err != nil {
			t.Fatal(err)
		}
		now = now.Add(length)
		if !strings.ContainsAny(word, "+-") {
			habit.Learn(Pause{Length: length, End: now, Paged: strings.Contains(word, "!"), ConsumersChanged: strings.Contains(word, "~")}, 2*time.Minute)
		}
	}
	return habit
}

func TestPatience(t *testing.T) {
	const brisk = "5s 0s 20s "
	for name, c := range map[string]struct {
		pauses  string
		minutes float64
	}{
		"nothing seen":                          {"", 16},
		"two short pauses":                      {"0s 0s", 16},
		"brisk":                                 {brisk, 6},
		"every five minutes":                    {"5m 4m50s 5m10s", 15},
		"a first pause seen only in part":       {"2m30s 10m", 16},
		"and the one after it":                  {"2m30s 10m 10m", 30},
		"short and long in turn":                {"1m 4m 1m 4m 1m", 16},
		"a quiet topic, so that pauses vary":    {"9m 7m 10m 3m 2m30s 3m", 27},
		"one incident":                          {brisk + "40m!", 6},
		"one incident of a slow consumer":       {"5m 5m 5m 2h! 5m", 15},
		"one incident on three partitions":      {brisk + "40m! -39m 40m! -39m 40m!", 6},
		"three incidents, each with a restart":  {brisk + "10m!~ 10m!~ 10m!~", 6},
		"twice by itself, though it paged":      {brisk + "10m! " + brisk + "+1h 10m! " + brisk, 30},
		"twice, once with other consumers":      {brisk + "5m~ 0s 5m", 6},
		"three in a row, with other consumers":  {"5m~ 5m~ 5m~", 15},
		"every night":                           {brisk + "20m! +23h 0s +40m 20m! +23h 0s", 60},
		"two outages a week apart":              {brisk + "20m! " + brisk + "+168h 20m!", 6},
		"slow, after a quiet night":             {"10m 10m 10m +8h 1m", 30},
		"slow once, and brisk for an hour now":  {"5m 5m 5m +1h " + brisk + brisk, 6},
		"slow again after that hour":            {"5m 5m 5m +1h " + brisk + brisk + "5m", 15},
		"members that commit in turn, each 10m": {"10m -7m 10m -7m 10m -7m 10m -7m 10m", 30},
	} {
		if got := learn(t, c.pauses).Patience(2 * time.Minute); got.Minutes() != c.minutes {
			t.Errorf("%s: patience is %v, want %v minutes", name, got, c.minutes)
		}
	}
}
