package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/poisonwatch/poisonwatch/internal/phrase"
)

// Links say how a person who has been paged reaches this installation.
type Links struct {
	// ExternalURL is the status page's address, with no trailing slash. It is empty if the user gave none.
	ExternalURL ExternalURL `yaml:"external_url"`
	// CommandPrefix is shell text that stands for the word poisonwatch in the commands that a person copies.
	CommandPrefix string `yaml:"command_prefix"`
}

// ExternalURL is an http or https URL that may be shown to anybody.
type ExternalURL string

// UnmarshalText takes a bare host for http.
func (e *ExternalURL) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		return nil
	}
	u, user, err := parseURL(string(text))
	if err == nil {
		err = finishScheme(u)
	}
	if user != nil {
		err = errors.New("the URL holds a user or a password, which every notification would show")
	}
	if err != nil {
		return fmt.Errorf("%w; give the status page's address, such as https://poisonwatch.example.com", err)
	}
	*e = ExternalURL(u.String())
	return nil
}

// Shell writes a command as one line for a POSIX shell.
func (l Links) Shell(command []string) string {
	line := phrase.ShellCommand(command)
	if arguments, ours := strings.CutPrefix(line, "poisonwatch "); ours && l.CommandPrefix != "" {
		return l.CommandPrefix + " " + arguments
	}
	return line
}
