// Package seeded gives random numbers to the property tests that do not draw through rapid. They obey rapid's seed,
// so that RAPID_SEED or -rapid.seed repeats any failure.
package seeded

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"strconv"

	_ "pgregory.net/rapid" // declares the flag, and takes its default from the environment
)

// Seed is the seed that was given, or else 1.
func Seed() uint64 {
	given, _ := strconv.ParseUint(flag.Lookup("rapid.seed").Value.String(), 10, 64) // the flag is a number
	return cmp.Or(given, 1)
}

// Rand returns the random numbers of one round of a test. They depend only on the round and on Seed.
func Rand(round uint64) *rand.Rand { return rand.New(rand.NewPCG(round, Seed())) }
