package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"
)

var errNoSource = errors.New(`nothing to watch: name a Kafka cluster, a RabbitMQ cluster or both. For example:
  poisonwatch --kafka.broker=localhost:9092
  poisonwatch --rabbitmq.url=http://localhost:15672
  poisonwatch --config.file=poisonwatch.yml`)

// Load reads the file, if there is one, and lays the flags over it. It opens no other file and no connection.
func (f *Flags) Load() (Config, error) {
	cfg, err := f.load(newFile())
	switch {
	case err != nil || len(cfg.Kafka)+len(cfg.RabbitMQ) > 0:
		return cfg, err
	case f.file != "":
		return Config{}, fmt.Errorf("nothing to watch: %s names no cluster. For example:\n  kafka:\n    - brokers: [localhost:9092]", f.file)
	}
	return Config{}, errNoSource
}

// LoadOffline is Load for a command that connects to nothing. It needs no cluster, and no secret from the environment.
func (f *Flags) LoadOffline() (Config, error) {
	in := newFile()
	in.withoutSecrets = true
	return f.load(in)
}

func (f *Flags) load(in *file) (Config, error) {
	if f.file != "" {
		if err := in.read(f.file); err != nil {
			return Config{}, err
		}
	}
	if err := cmp.Or(f.general.apply(reflect.ValueOf(in)), f.registry.apply(reflect.ValueOf(&in.SchemaRegistry))); err != nil {
		return Config{}, err
	}
	if err := in.SchemaRegistry.finish(); err != nil {
		return Config{}, fmt.Errorf("the Schema Registry: %w", err)
	}
	cfg := Config{PollInterval: time.Duration(in.PollInterval), SchemaRegistry: in.SchemaRegistry.Endpoint, Thresholds: in.Thresholds, Links: in.Links}
	cfg.StoragePath = filepath.Clean(cmp.Or(in.StoragePath, defaultStoragePath))

	kafkas, err := clusters(f, f.kafka, in.Kafka)
	if err != nil {
		return Config{}, err
	}
	for _, c := range kafkas {
		c.entry.Flags = slices.Concat(c.arguments, f.registry.arguments())
		cfg.Kafka = append(cfg.Kafka, c.entry.Kafka)
	}
	rabbits, err := clusters(f, f.rabbitMQ, in.RabbitMQ)
	if err != nil {
		return Config{}, err
	}
	for _, c := range rabbits {
		c.entry.Flags = c.arguments
		cfg.RabbitMQ = append(cfg.RabbitMQ, c.entry.RabbitMQ)
	}
	return f.narrow(cfg)
}

// narrow applies --cluster.
func (f *Flags) narrow(cfg Config) (Config, error) {
	var names []string
	unwanted := func(name string) bool {
		names = append(names, name)
		return f.cluster != "" && name != f.cluster
	}
	cfg.Kafka = slices.DeleteFunc(cfg.Kafka, func(k Kafka) bool { return unwanted(k.Name) })
	cfg.RabbitMQ = slices.DeleteFunc(cfg.RabbitMQ, func(r RabbitMQ) bool { return unwanted(r.Name) })
	if len(names) > 0 && len(cfg.Kafka)+len(cfg.RabbitMQ) == 0 {
		return Config{}, fmt.Errorf("no cluster is named %q; the names are %s", f.cluster, strings.Join(names, ", "))
	}
	return cfg, nil
}

// entry is a pointer to a cluster as the user writes it.
type entry[E any] interface {
	*E
	begin(line int)  // sets the defaults; line is where it starts in the file, or 0
	addressed() bool // has its address
	finish() error   // validates, and derives what was left out
	name() string
	line() int
}

type cluster[P any] struct {
	entry     P
	arguments []string
}

// clusters lays one system's flags over its entries from the file.
func clusters[E any, P entry[E]](f *Flags, flags systemFlags, entries []E) ([]cluster[P], error) {
	inFile := len(entries)
	described, err := describedEntry[E, P](flags, entries)
	if err != nil {
		return nil, err
	}
	if described == inFile {
		entries = append(entries, *new(E))
		P(&entries[described]).begin(0)
	}
	var out []cluster[P]
	taken := map[string]bool{}
	for i := range entries {
		e, given := P(&entries[i]), flags.tuning
		var arguments []string
		if i == described {
			given, arguments = slices.Concat(flags.connection, flags.tuning), flags.connection.arguments()
		}
		if err := given.apply(reflect.ValueOf(e)); err != nil {
			return nil, err
		}
		if f.cluster != "" && !e.addressed() {
			continue // a printed command has the address flag of its own cluster only
		}
		where := flags.system
		if i < inFile {
			where = fmt.Sprintf("%s: line %d: %s[%d]", f.file, e.line(), strings.ToLower(flags.system), i)
		}
		if err := e.finish(); err != nil {
			return nil, fmt.Errorf("%s: %w", where, err)
		}
		if taken[e.name()] {
			return nil, fmt.Errorf("%s: another %s cluster is named %q too; give each its own name", where, flags.system, e.name())
		}
		taken[e.name()] = true
		if i < inFile {
			path, _ := filepath.Abs(f.file) // it fails only without a working directory, and the file was just read
			arguments = append(arguments, "--config.file="+path, "--cluster="+e.name())
		}
		out = append(out, cluster[P]{e, arguments})
	}
	return out, nil
}

// describedEntry returns the index of the entry that the connection flags describe: len(entries) for a new one, or -1 for none.
func describedEntry[E any, P entry[E]](flags systemFlags, entries []E) (int, error) {
	address := flags.connection[0]
	first := slices.IndexFunc(flags.connection, (*flag).given)
	switch {
	case address.given():
		if i := slices.IndexFunc(entries, func(e E) bool { return !P(&e).addressed() }); i >= 0 {
			return i, nil
		}
		return len(entries), nil
	case first < 0 || len(entries) == 0:
		return -1, nil
	case len(entries) == 1:
		return 0, nil
	}
	return -1, fmt.Errorf("--%s, or its environment variable, could mean any of the file's %d %s clusters: set it in the file, or add --%s",
		flags.connection[first].name, len(entries), flags.system, address.name)
}
