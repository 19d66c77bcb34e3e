package duration

import (
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	const refused = 0
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "1.5h": 90 * time.Minute, "1H 30m": 90 * time.Minute, "2d": 48 * time.Hour, "1y": 365 * 24 * time.Hour,
		"": refused, "5": refused, "0s": refused, "-1m": refused, "soon": refused,
	} {
		if got, err := Parse(text); got != want || (err != nil) != (want == refused) {
			t.Errorf("%q gives %v and %v, want %v", text, got, err, want)
		}
	}
	if got, err := ParseOrZero("0s"); got != 0 || err != nil {
		t.Errorf("0s gives %v and %v", got, err)
	}
}

func TestSince(t *testing.T) {
	now := time.Date(2026, 3, 2, 10, 14, 0, 0, time.UTC)
	for _, text := range []string{"1h", "2026-03-02T09:14:00Z", "2026-03-02t10:14+01:00", " 2026-03-02 09:14 UTC"} {
		if got, err := Since(text, now); err != nil || now.Sub(got) != time.Hour {
			t.Errorf("%q gives %v and %v", text, got, err)
		}
	}
	for _, text := range []string{"0s", "09:14", "2026-03-02 09:14"} {
		if got, err := Since(text, now); err == nil {
			t.Errorf("%q gives %v", text, got)
		}
	}
}
