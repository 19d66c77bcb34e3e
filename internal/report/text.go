package report

import "github.com/poisonwatch/poisonwatch/internal/phrase"

// These are the phrase package's functions, under their earlier names.
var (
	Printable      = phrase.Printable
	ShellCommand   = phrase.ShellCommand
	ExplainCommand = phrase.ExplainCommand
	Describe       = phrase.Describe
)

// Count is phrase.Count.
func Count[N int | int64](n N, noun string) string { return phrase.Count(n, noun) }
