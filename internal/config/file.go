package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"time"

	promconfig "github.com/prometheus/common/config"
	"go.yaml.in/yaml/v3"
)

const maxFileSize = 1 << 20

// file is the configuration as the user writes it.
type file struct {
	PollInterval   time.Duration   `yaml:"poll_interval"`
	Kafka          []kafkaEntry    `yaml:"kafka"`
	RabbitMQ       []rabbitMQEntry `yaml:"rabbitmq"`
	SchemaRegistry registryEntry   `yaml:"schema_registry"`
}

func newFile() *file {
	f := &file{PollInterval: DefaultPollInterval}
	f.SchemaRegistry.HTTP = promconfig.DefaultHTTPClientConfig
	return f
}

func (f *file) read(path string) error {
	in, err := os.Open(path)
	if err != nil {
		return err
	}
	defer in.Close()
	content, err := io.ReadAll(io.LimitReader(in, maxFileSize+1))
	if err != nil {
		return err
	}
	if err := f.parse(content, filepath.Dir(path)); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (f *file) parse(content []byte, dir string) error {
	if len(content) > maxFileSize {
		return errors.New("the file is larger than the limit of 1 MiB")
	}
	documents := yaml.NewDecoder(bytes.NewReader(content))
	for first := true; ; first = false {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return syntaxError(err, content)
		}
		root := document.Content[0]
		if !first && root.ShortTag() != "!!null" {
			return fmt.Errorf("line %d: a second YAML document starts here; the file holds one", document.Line)
		}
		if err := expandEnvironment(root); err != nil {
			return err
		}
		if err := (&decoder{dir: dir}).decode(root, reflect.ValueOf(f), ""); err != nil {
			return err
		}
	}
}

var unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)

// syntaxError explains the commonest slip: YAML takes a glob or a password that starts with * for an alias.
func syntaxError(err error, content []byte) error {
	const advice = "put quotes around a value that starts with * or &"
	if m := unknownAnchor.FindStringSubmatch(err.Error()); m != nil {
		before, _, _ := bytes.Cut(content, []byte("*"+m[1]))
		return fmt.Errorf("line %d: an alias to no anchor: %s", bytes.Count(before, []byte("\n"))+1, advice)
	}
	if strings.Contains(err.Error(), "expected alphabetic or numeric character") {
		return fmt.Errorf("%w: %s", err, advice)
	}
	return err
}

var variable = regexp.MustCompile(`\$?\$\{\w+\}`)

// expandEnvironment replaces ${NAME} after parsing, so that no character in a secret can change the file's structure.
func expandEnvironment(node *yaml.Node) (err error) {
	node.Value = variable.ReplaceAllStringFunc(node.Value, func(ref string) string {
		if ref[1] == '$' {
			return ref[1:]
		}
		value, ok := os.LookupEnv(ref[2 : len(ref)-1])
		if !ok {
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
