package rulepack

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// Threshold is a value that the rule files mark with the comment "# --<Flag>".
type Threshold struct {
	Flag string
	Help string
	kind kind
}

// Thresholds lists what a user can change.
var Thresholds = []Threshold{
	{"stall-for", "How long a stall must last, on top of the exporter's stall-after, to page.", wait},
	{"stopped-for", "How long records must wait for a stopped consumer group.", wait},
	{"lag-growth", "Growth of a group's lag on a topic in 15 minutes that counts as falling behind.", count},
	{"transaction-age", "How long a transaction must stay open to count as hanging.", seconds},
	{"flood-per-minute", "Dead letters in one minute that page, in a topic or an error queue.", count},
	{"dead-letter-share", "Share of a topic's traffic that may become dead letters, from 0 to 1.", ratio},
	{"loop-for", "How long a redelivery loop must last, on top of the exporter's loop-after, to page.", wait},
	{"unbounded-for", "How long an unbounded error queue must hold messages.", wait},
	{"queue-growth", "Growth of an error queue in 10 minutes that counts as growing.", count},
	{"heavy-header-bytes", "Mean bytes of headers that make an error queue's messages heavy.", count},
	{"heavy-body-bytes", "Mean bytes of body that make an error queue's messages heavy.", count},
	{"disk-horizon", "Page when an error queue will fill the disk within this time.", seconds},
	{"down-for", "How long the exporter or a whole cluster must be down to page.", wait},
	{"incomplete-for", "How long part of a cluster must stay unreadable.", wait},
}

type kind int

const (
	count   kind = iota
	ratio        // from 0 to 1
	wait         // a rule's "for"
	seconds      // typed as a duration, and written as a number
)

// Default returns the committed value, as a user would type it.
func (t Threshold) Default() string {
	value := t.marker().FindStringSubmatch(committed())[1]
	if t.kind == seconds {
		d, _ := time.ParseDuration(value + "s")
		return model.Duration(d).String()
	}
	return value
}

func (t Threshold) marker() *regexp.Regexp {
	return regexp.MustCompile(`(?m)(\S+) # --` + t.Flag + `$`)
}

// format turns what a user typed into what the rule file needs.
func (k kind) format(typed string) (string, error) {
	typed = strings.ToLower(strings.TrimSpace(typed))
	if k == wait || k == seconds {
		d, err := model.ParseDuration(typed)
		switch {
		case err != nil:
			return "", errors.New("a duration such as 90s, 10m or 1h30m")
		case k == wait:
			return d.String(), nil
		}
		return strconv.FormatFloat(time.Duration(d).Seconds(), 'f', -1, 64), nil
	}
	n, err := strconv.ParseFloat(typed, 64)
	valid := err == nil && n > 0 && !math.IsInf(n, 0)
	switch {
	case k == ratio && (!valid || n > 1):
		return "", errors.New("a share above 0 and up to 1, such as 0.05")
	case !valid:
		return "", errors.New("a number above 0, such as 1000")
	}
	return strconv.FormatFloat(n, 'f', -1, 64), nil
}

func (o Options) setThresholds(text string) (string, error) {
	for _, t := range Thresholds {
		typed, set := o.Thresholds[t.Flag]
		if !set {
			continue
		}
		value, err := t.kind.format(typed)
		if err != nil {
			return "", fmt.Errorf("--%s: %q is not %w", t.Flag, typed, err)
		}
		text = t.marker().ReplaceAllLiteralString(text, value+" # --"+t.Flag)
	}
	return text, nil
}
