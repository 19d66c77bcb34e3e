package alerts

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/poisonwatch/poisonwatch/internal/config/duration"
)

// Threshold is a figure in an alert's condition that a user can change.
type Threshold struct {
	// Name is the flag of "poisonwatch rules". With underscores, it is the key under "thresholds" in the file.
	Name string
	Unit Unit
	// Default is written as a user would type it.
	Default string
	Help    string

	byDefault float64
}

// Unit says what kind of figure a threshold is.
type Unit int

// The units.
const (
	Number   Unit = iota // above 0
	Share                // above 0, and up to 1
	Duration             // 0s or more
)

func newThreshold(name string, unit Unit, byDefault, help string) *Threshold {
	t := &Threshold{Name: name, Unit: unit, Default: byDefault, Help: help}
	var err error
	if t.byDefault, err = t.parse(byDefault); err != nil {
		panic("the catalogue's default for " + name + ": " + err.Error())
	}
	return t
}

// FloodPerMinute is shared by both brokers' flood alerts. An override can change it for one topic or queue.
var FloodPerMinute = newThreshold("flood-per-minute", Number, "1000", "Dead letters in one minute that page, in a topic or an error queue.")

// fixed is a duration that no setting changes.
func fixed(duration string) *Threshold { return newThreshold("", Duration, duration, "") }

// Key returns the threshold's key in the configuration file.
func (t *Threshold) Key() string { return strings.ReplaceAll(t.Name, "-", "_") }

// parse reads a value as typed. A duration comes back in seconds.
func (t *Threshold) parse(text string) (float64, error) {
	if t.Unit == Duration {
		d, err := duration.ParseOrZero(text)
		return d.Seconds(), err
	}
	n, err := strconv.ParseFloat(strings.ReplaceAll(strings.TrimSpace(text), "_", ""), 64)
	positive := err == nil && n > 0 && !math.IsInf(n, 0)
	switch {
	case t.Unit == Share && (!positive || n > 1):
		return 0, fmt.Errorf("%q is not a share above 0 and up to 1, such as 0.05", text)
	case !positive:
		return 0, fmt.Errorf("%q is not a number above 0, such as 1000", text)
	}
	return n, nil
}

// AllThresholds returns each threshold of the catalogue once.
func AllThresholds() []*Threshold {
	var all []*Threshold
	for _, alert := range All() {
		for _, t := range alert.Thresholds() {
			if !slices.Contains(all, t) {
				all = append(all, t)
			}
		}
	}
	return all
}

// Thresholds are the values in effect. The zero value has every default.
type Thresholds struct{ changed map[*Threshold]float64 }

// Set changes one threshold to a value as a user types it. Earlier copies of v keep their values.
func (v *Thresholds) Set(t *Threshold, text string) error {
	value, err := t.parse(text)
	if err != nil {
		return err
	}
	changed := map[*Threshold]float64{}
	maps.Copy(changed, v.changed)
	changed[t] = value
	v.changed = changed
	return nil
}

// Number returns a threshold's value. A duration is in seconds.
func (v Thresholds) Number(t *Threshold) float64 {
	if value, changed := v.changed[t]; changed {
		return value
	}
	return t.byDefault
}

// Duration returns the value of a threshold whose unit is Duration.
func (v Thresholds) Duration(t *Threshold) time.Duration {
	return time.Duration(v.Number(t) * float64(time.Second)).Round(time.Millisecond)
}

// Text returns a threshold's value as PromQL writes it, such as 1000, 0.05 or 1h30m.
func (v Thresholds) Text(t *Threshold) string {
	if t.Unit == Duration {
		return model.Duration(v.Duration(t)).String()
	}
	return strconv.FormatFloat(v.Number(t), 'f', -1, 64)
}
