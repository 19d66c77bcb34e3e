// Package duration reads every duration that a user types, in a flag or in the configuration file.
package duration

import (
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/xhit/go-str2duration/v2"
)

// Parse reads a positive duration such as 90s, 1.5h, "1h 30m" or 2D.
func Parse(text string) (time.Duration, error) {
	d, err := ParseOrZero(text)
	if err != nil || d == 0 {
		return 0, fmt.Errorf("bad duration %q: write a positive number with a unit, such as 30s, 5m or 1h30m", text)
	}
	return d, nil
}

// ParseOrZero is Parse for a setting in which 0s means "do not wait".
func ParseOrZero(text string) (time.Duration, error) {
	clean := strings.ToLower(strings.Join(strings.Fields(text), ""))
	// Prometheus's grammar has years, and Go's has fractions. A user may know either.
	if d, err := model.ParseDuration(clean); err == nil {
		return time.Duration(d), nil
	}
	d, err := str2duration.ParseDuration(clean)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%q is not a duration such as 90s, 10m or 1h30m", text)
	}
	return d, nil
}
