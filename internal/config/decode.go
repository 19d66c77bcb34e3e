package config

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	promconfig "github.com/prometheus/common/config"
	"go.yaml.in/yaml/v3"

	"github.com/poisonwatch/poisonwatch/alerts"
)

// decoder stores YAML nodes in structs by their yaml tags. The library's own decoder will not do:
// its errors name Go types instead of keys, lack the line of a bad pattern, and quote values that may be secrets.
// Flags go through it too, so a setting is read the same way wherever it is written.
type decoder struct {
	dir string // relative paths in keys that end in _file or _path start here
}

// keyError says where in the file a value is wrong.
type keyError struct {
	line int
	path string
	err  error
}

func (e *keyError) Error() string {
	return fmt.Sprintf("line %d: %s: %v", e.line, cmp.Or(strings.TrimPrefix(e.path, "."), "the file"), e.err)
}

func (e *keyError) Unwrap() error { return e.err }

func (d *decoder) decode(node *yaml.Node, into reflect.Value, path string) error {
	err := d.store(cmp.Or(node.Alias, node), into, path)
	if _, placed := errors.AsType[*keyError](err); err == nil || placed {
		return err
	}
	return &keyError{node.Line, path, err}
}

func (d *decoder) store(node *yaml.Node, into reflect.Value, path string) error {
	// YAML takes such text for a tag or an anchor, and would leave a password empty.
	if !strings.HasPrefix(node.ShortTag(), "!!") || node.Anchor != "" && isNull(node) {
		return errors.New("put quotes around a value that starts with ! or &")
	}
	if isNull(node) {
		return nil
	}
	into = allocate(into)
	switch into.Addr().Interface().(type) {
	case encoding.TextUnmarshaler, *promconfig.URL:
		return d.scalar(node, into, path)
	}
	switch into.Kind() {
	case reflect.Struct, reflect.Map:
		return d.mapping(node, into, path)
	case reflect.Slice:
		return d.list(node, into, path)
	case reflect.Interface:
		return node.Decode(into.Addr().Interface())
	default:
		return d.scalar(node, into, path)
	}
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// allocate follows a pointer, and first gives it something to point to.
func allocate(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Pointer && v.IsNil() {
		v.Set(reflect.New(v.Type().Elem()))
	}
	return reflect.Indirect(v)
}

func (d *decoder) mapping(node *yaml.Node, into reflect.Value, path string) error {
	sources, err := withMerged(node)
	if err != nil {
		return err
	}
	setBy := map[string]int{}
	for i, source := range sources {
		for pair := range slices.Chunk(source.Content, 2) {
			key, value := pair[0], pair[1]
			// Such a key may be the end of a password, so the error does not show it.
			if source.Style&yaml.FlowStyle != 0 && isNull(value) && value.Value == "" {
				return &keyError{key.Line, path, errors.New("a key has no value: put a space after each colon, and quotes around a value that has a comma")}
			}
			earlier, seen := setBy[key.Value]
			if seen && earlier == i {
				return &keyError{key.Line, path + "." + key.Value, errors.New("the key is given twice")}
			}
			if seen || key.Value == "<<" {
				continue
			}
			setBy[key.Value] = i
			if err := d.entry(key, value, into, path); err != nil {
				return err
			}
		}
	}
	if checked, ok := into.Addr().Interface().(interface{ check() error }); ok {
		return checked.check()
	}
	return nil
}

// withMerged returns a mapping, and then those that it takes in with <<. A key counts where it comes first.
func withMerged(node *yaml.Node) ([]*yaml.Node, error) {
	var sources []*yaml.Node
	for queue := []*yaml.Node{node}; len(queue) > 0; queue = queue[1:] {
		source := cmp.Or(queue[0].Alias, queue[0])
		if source.Kind != yaml.MappingNode {
			return nil, errors.New(`expected lines of "key: value"`)
		}
		sources = append(sources, source)
		for pair := range slices.Chunk(source.Content, 2) {
			if key, value := pair[0], pair[1]; key.Value == "<<" && value.Kind == yaml.SequenceNode {
				queue = append(queue, value.Content...)
			} else if key.Value == "<<" {
				queue = append(queue, value)
			}
		}
	}
	return sources, nil
}

func (d *decoder) entry(key, value *yaml.Node, into reflect.Value, path string) error {
	if thresholds, ok := into.Addr().Interface().(*alerts.Thresholds); ok {
		if err := setThreshold(thresholds, key, value); err != nil {
			return &keyError{key.Line, path + "." + key.Value, err}
		}
		return nil
	}
	if headers, ok := into.Addr().Interface().(*promconfig.Headers); ok {
		into = reflect.ValueOf(&headers.Headers).Elem()
	}
	if into.Kind() == reflect.Map {
		item := reflect.New(into.Type().Elem()).Elem()
		err := d.decode(value, item, path+"."+key.Value)
		putInMap(into, key.Value, item)
		return err
	}
	known := fields(into)
	field, ok := known[key.Value]
	if !ok {
		return &keyError{key.Line, path + "." + key.Value, fmt.Errorf("unknown key; the keys here are %s", strings.Join(slices.Sorted(maps.Keys(known)), ", "))}
	}
	return d.decode(value, field, path+"."+key.Value)
}

func putInMap(m reflect.Value, key string, item reflect.Value) {
	if m.IsNil() {
		m.Set(reflect.MakeMap(m.Type()))
	}
	m.SetMapIndex(reflect.ValueOf(key), item)
}

// fields returns a struct's settings by key. Keys ending in _ref need a secret manager, which poisonwatch lacks.
func fields(v reflect.Value) map[string]reflect.Value {
	byKey := map[string]reflect.Value{}
	for field, value := range v.Fields() {
		key, option, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if option == "inline" {
			maps.Copy(byKey, fields(value))
		} else if key != "" && !strings.HasSuffix(key, "_ref") {
			byKey[key] = value
		}
	}
	return byKey
}

// list appends to what is there, so that a flag adds to the file's list.
func (d *decoder) list(node *yaml.Node, into reflect.Value, path string) error {
	items := node.Content
	switch node.Kind {
	case yaml.ScalarNode:
		for _, text := range splitList(node.Value) {
			items = append(items, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text, Line: node.Line})
		}
	case yaml.MappingNode:
		return errors.New(`expected a list: start each item with "- "`)
	}
	for i, item := range items {
		if isNull(item) {
			continue
		}
		v := reflect.New(into.Type().Elem())
		if entry, ok := v.Interface().(interface{ begin(line int) }); ok {
			entry.begin(item.Line)
		}
		if err := d.decode(item, v, fmt.Sprintf("%s[%d]", path, i)); err != nil {
			return err
		}
		into.Set(reflect.Append(into, v.Elem()))
	}
	return nil
}

// splitList splits at commas, unless the text is one regular expression.
func splitList(text string) []string {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "/") && strings.HasSuffix(text, "/") && !strings.Contains(text, "/,") {
		return []string{text}
	}
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
