package config

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// variable also matches ${NAME:-default} and ${env:NAME}, so that neither is taken for a password.
var variable = regexp.MustCompile(`\$?\$\{(\w+)([-:][^}]*)?\}`)

// expandEnvironment replaces ${NAME} after parsing, so that no character in a secret can change the file's structure.
func expandEnvironment(node *yaml.Node) (err error) {
	node.Value = variable.ReplaceAllStringFunc(node.Value, func(ref string) string {
		if ref[1] == '$' {
			return ref[1:]
		}
		parts := variable.FindStringSubmatch(ref)
		value, ok := os.LookupEnv(parts[1])
		if parts[2] != "" {
			err = fmt.Errorf("line %d: write a variable as ${NAME}, with no default or prefix", node.Line)
		} else if !ok {
			err = fmt.Errorf("line %d: %s is not set in the environment", node.Line, ref)
		}
		return value
	})
	for _, child := range node.Content {
		if err == nil {
			err = expandEnvironment(child)
		}
	}
	return err
}

// blankSecrets replaces each secret, so that a command which logs in nowhere does not need its variable to be set.
func blankSecrets(node *yaml.Node) {
	for i, child := range node.Content {
		isValue := node.Kind == yaml.MappingNode && i%2 == 1
		if isValue && slices.Contains(secretKeys, node.Content[i-1].Value) && variable.MatchString(child.Value) {
			child.Value = "unused"
		}
		blankSecrets(child)
	}
}

var secretKeys = []string{"password", "client_secret", "credentials", "bearer_token"}

// These stop a small file from growing without bound through its aliases.
const (
	maxValues = 200_000
	maxText   = 4 * maxFileSize
)

// expandedSize is counted before anything is decoded, since compiling that many patterns takes seconds.
type expandedSize struct{ values, text int }

func (s *expandedSize) add(node *yaml.Node) error {
	s.values += 1 + strings.Count(node.Value, ",") // a text with commas may be a list
	s.text += len(node.Value)
	if s.values > maxValues || s.text > maxText {
		return fmt.Errorf("line %d: with its aliases expanded, the file is past the limit of 200,000 values or 4 MiB", node.Line)
	}
	if node.Alias != nil {
		return s.add(node.Alias)
	}
	for _, child := range node.Content {
		if err := s.add(child); err != nil {
			return err
		}
	}
	return nil
}
