package duration

import (
	"fmt"
	"strings"
	"time"
)

// Since reads the start of a stretch of time that ends now: its length, or a time with its zone.
func Since(text string, now time.Time) (time.Time, error) {
	if d, err := Parse(text); err == nil {
		return now.Add(-d), nil
	}
	clean := strings.Replace(strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " UTC", "Z", 1), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00"} {
		if at, err := time.Parse(layout, clean); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("--since is %q: give a length of time above 0, such as 30m, 1h or 2d, or a time with its zone, such as 2026-03-02T09:14:00Z", text)
}
