package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kingpin/v2"
	"go.yaml.in/yaml/v3"
)

// Flags are the flags that say what to watch. Load turns them and the file into a Config.
type Flags struct {
	file     string
	cluster  string
	general  flagGroup
	kafka    systemFlags
	rabbitMQ systemFlags
	registry flagGroup
}

// systemFlags are the flags of Kafka or of RabbitMQ.
type systemFlags struct {
	system     string
	connection flagGroup // they describe one cluster; the first is its address
	tuning     flagGroup // they apply to every cluster
}

// AddFlags registers the flags.
func AddFlags(app *kingpin.Application) *Flags {
	f := &Flags{}
	app.Flag("config.file", "YAML file with any number of clusters, and their filters and overrides.").PlaceHolder(filename).StringVar(&f.file)
	app.Flag("cluster", "Use only the cluster of this name.").PlaceHolder("NAME").StringVar(&f.cluster)
	f.general = addGroup(app, slices.Concat(generalFlags, linkFlags))
	f.kafka = systemFlags{"Kafka", addGroup(app, kafkaConnectionFlags), addGroup(app, kafkaTuningFlags)}
	f.rabbitMQ = systemFlags{"RabbitMQ", addGroup(app, rabbitMQConnectionFlags), addGroup(app, rabbitMQTuningFlags)}
	f.registry = addGroup(app, registryFlags)
	return f
}

type flagGroup []*flag

func addGroup(app *kingpin.Application, specs []flagSpec) flagGroup {
	group := make(flagGroup, len(specs))
	for i, spec := range specs {
		group[i] = &flag{flagSpec: spec}
		app.Flag(spec.name, spec.help).PlaceHolder(spec.value).SetValue(group[i])
	}
	return group
}

// flag keeps what was typed, to be laid over the file at each load. It has no default, which would hide the file's value.
type flag struct {
	flagSpec
	texts []string
}

func (f *flag) Set(text string) error {
	if text != "" {
		f.texts = append(f.texts, text)
	}
	return nil
}

func (f *flag) String() string { return "" }

func (f *flag) IsBoolFlag() bool { return f.value == onOff }

func (f *flag) IsCumulative() bool {
	return slices.Contains([]string{addresses, brokers, patterns, scopes, pairs}, f.value)
}

func (f *flag) given() bool { return len(f.texts) > 0 }

func (f *flag) turnsOff(text string) bool {
	on, err := ParseSwitch(text)
	return f.value == onOff && err == nil && !on
}

// apply stores the given flags in a section of the file.
func (g flagGroup) apply(section reflect.Value) error {
	for _, f := range g {
		for _, text := range f.texts {
			if err := f.store(text, section); err != nil {
				return fmt.Errorf("--%s: %w", f.name, err)
			}
		}
	}
	return nil
}

func (f *flag) store(text string, into reflect.Value) error {
	for key := range strings.SplitSeq(f.key, ".") {
		// Switching something off must not bring its section, such as TLS, into being.
		if into.Kind() == reflect.Pointer && into.IsNil() && f.turnsOff(text) {
			return nil
		}
		into = fields(allocate(into))[key]
	}
	if f.value != pairs {
		return errors.Unwrap(new(decoder).decode(&yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}, into, ""))
	}
	for _, pair := range splitList(text) {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return errors.New("write KEY=VALUE")
		}
		putInMap(into, key, reflect.ValueOf(value))
	}
	return nil
}

// arguments repeats the given flags without their secrets.
func (g flagGroup) arguments() []string {
	var args []string
	for _, f := range g {
		for _, text := range f.texts {
			switch {
			case f.value == secret:
			case f.value == address:
				args = append(args, "--"+f.name+"="+withoutCredentials(text))
			case f.value == addresses:
				for _, one := range splitURLs(text) {
					args = append(args, "--"+f.name+"="+withoutCredentials(one))
				}
			case f.value != onOff:
				args = append(args, "--"+f.name+"="+text)
			case f.turnsOff(text):
				args = append(args, "--no-"+f.name)
			default:
				args = append(args, "--"+f.name)
			}
		}
	}
	return args
}
