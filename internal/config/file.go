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
	"time"

	promconfig "github.com/prometheus/common/config"
	"go.yaml.in/yaml/v3"

	"github.com/poisonwatch/poisonwatch/alerts"
	"github.com/poisonwatch/poisonwatch/internal/config/duration"
)

const maxFileSize = 1 << 20

// file is the configuration as the user writes it.
type file struct {
	PollInterval   pollInterval      `yaml:"poll_interval"`
	StoragePath    string            `yaml:"storage_path"`
	Kafka          []kafkaEntry      `yaml:"kafka"`
	RabbitMQ       []rabbitMQEntry   `yaml:"rabbitmq"`
	SchemaRegistry registryEntry     `yaml:"schema_registry"`
	Thresholds     alerts.Thresholds `yaml:"thresholds"`
	Links          Links             `yaml:"web"`

	withoutSecrets bool
}

type pollInterval time.Duration

func (p *pollInterval) UnmarshalText(text []byte) error {
	interval, err := duration.Parse(string(text))
	if err == nil && interval < time.Second {
		return fmt.Errorf("%s is too short: the shortest is 1s", interval)
	}
	*p = pollInterval(interval)
	return err
}

func newFile() *file {
	f := &file{PollInterval: defaultPollInterval}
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
		if !first && !isNull(root) {
			return fmt.Errorf("line %d: a second YAML document starts here; the file holds one", document.Line)
		}
		if f.withoutSecrets {
			blankSecrets(root)
		}
		if err := expandEnvironment(root); err != nil {
			return err
		}
		if err := new(expandedSize).add(root); err != nil {
			return err
		}
		if err := (&decoder{dir: dir}).decode(root, reflect.ValueOf(f), ""); err != nil {
			return err
		}
	}
}

var unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)

// slips are common causes of a syntax error that the parser's own words do not name.
var slips = []struct {
	sign   *regexp.Regexp
	advice string
}{
	{regexp.MustCompile(`(?m)^ *\t+ *[^\s#]`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`(?m)^[^#\n]*\x{a0}`), "replace the no-break space with a plain one"},
	{regexp.MustCompile("(?m)^```"), "remove the Markdown fence"},
	{regexp.MustCompile(`(?m)^[^#"'\n]*[ \[]\*(\W|$)`), quoteAsterisk},
	{regexp.MustCompile(`(?m)^[^#"'\n]*\[[\da-fA-F]*:[\da-fA-F]*:`), "put quotes around an IPv6 address"},
	{regexp.MustCompile(`(?m)^[^#\n]*[ ,][\[{][^\n]*[ \[]\$\{|\[\$\{`), "put quotes around a ${NAME} inside braces or brackets"},
	{regexp.MustCompile(`(?m)^[^#\n]*"[A-Za-z]:\\[^\\]`), "put a Windows path in single quotes"},
}

const quoteAsterisk = "put quotes around a value that starts with *"

func syntaxError(err error, content []byte) error {
	lineAt := func(offset int) int { return bytes.Count(content[:max(offset, 0)], []byte("\n")) + 1 }
	// YAML takes such a value for an alias, and the parser's error would repeat it, though it may be a password.
	if m := unknownAnchor.FindStringSubmatch(err.Error()); m != nil {
		return fmt.Errorf("line %d: an alias to no anchor: %s", lineAt(bytes.Index(content, []byte("*"+m[1]))), quoteAsterisk)
	}
	for _, slip := range slips {
		if at := slip.sign.FindIndex(content); at != nil {
			return fmt.Errorf("%w; on line %d, %s", err, lineAt(at[0]), slip.advice)
		}
	}
	return err
}
