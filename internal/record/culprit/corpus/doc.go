// Package corpus measures how often package culprit names the right record, and how often it accuses an innocent one.
// It has only tests. docs/culprit.md gives their figures and their method.
package corpus
