package config

import (
	"encoding"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	promconfig "github.com/prometheus/common/config"
	"github.com/xhit/go-str2duration/v2"
	"go.yaml.in/yaml/v3"
)

// maxValues stops a small file from growing without bound through its aliases.
const maxValues = 1_000_000

// decoder stores YAML nodes in structs by their yaml tags. The library's own decoder will not do:
// its errors name Go types instead of keys, lack the line of a bad pattern, and quote values that may be secrets.
// Flags go through it too, so a setting is read the same way wherever it is written.
type decoder struct {
	dir    string // relative paths in keys that end in _file start here
	values int
}

// keyError says where in the file a value is wrong.
type keyError struct {
	line int
	path string
	err  error
}

func (e *keyError) Error() string {
	return fmt.Sprintf("line %d: %s: %v", e.line, strings.TrimPrefix(e.path, "."), e.err)
}

func (e *keyError) Unwrap() error { return e.err }

func (d *decoder) decode(node *yaml.Node, into reflect.Value, path string) error {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	err := d.store(node, into, path)
	if _, placed := errors.AsType[*keyError](err); err == nil || placed {
		return err
	}
	return &keyError{node.Line, path, err}
}

func (d *decoder) store(node *yaml.Node, into reflect.Value, path string) error {
	if d.values++; d.values > maxValues {
		return fmt.Errorf("aliases expand to over %d values", maxValues)
	}
	if node.ShortTag() == "!!null" {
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

// allocate follows a pointer, and first gives it something to point to.
func allocate(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Pointer && v.IsNil() {
		v.Set(reflect.New(v.Type().Elem()))
	}
	return reflect.Indirect(v)
}

func (d *decoder) mapping(node *yaml.Node, into reflect.Value, path string) error {
	if node.Kind != yaml.MappingNode {
		return errors.New(`expected lines of "key: value"`)
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		if seen[key.Value] {
			return &keyError{key.Line, path + "." + key.Value, errors.New("the key is given twice")}
		}
		seen[key.Value] = true
		if err := d.entry(key, value, into, path); err != nil {
			return err
		}
	}
	if checked, ok := into.Addr().Interface().(interface{ check() error }); ok {
		return checked.check()
	}
	return nil
}

func (d *decoder) entry(key, value *yaml.Node, into reflect.Value, path string) error {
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
		if item.ShortTag() == "!!null" {
			continue
		}
		v := reflect.New(into.Type().Elem())
		if entry, ok := v.Interface().(interface{ reset() }); ok {
			entry.reset()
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

func (d *decoder) scalar(node *yaml.Node, into reflect.Value, path string) error {
	if node.Kind != yaml.ScalarNode {
		return errors.New("expected a single value")
	}
	text := strings.TrimSpace(node.Value)
	switch target := into.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(text))
	case *promconfig.Secret:
		*target = promconfig.Secret(strings.TrimRight(node.Value, "\r\n"))
	case *string:
		if strings.HasSuffix(path, "_file") {
			text = promconfig.JoinDir(d.dir, text)
		}
		*target = text
	case *time.Duration:
		duration, err := str2duration.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
		if err != nil || duration <= 0 {
			return fmt.Errorf("bad duration %q: write a positive number with a unit, such as 30s, 5m or 1h30m", text)
		}
		*target = duration
	case *int, *int64:
		n, err := strconv.ParseUint(strings.ReplaceAll(text, "_", ""), 10, 63)
		if err != nil {
			return fmt.Errorf("%q is not a whole number of 0 or more", text)
		}
		into.SetInt(int64(n))
	case *bool:
		*target = isTrue(text)
		if !*target && !slices.Contains([]string{"false", "no", "off", "0"}, strings.ToLower(text)) {
			return fmt.Errorf("%q is neither true nor false", text)
		}
	case *promconfig.URL:
		if node.Decode(target) != nil {
			return errors.New("not a valid URL") // the library's error would show a password in it
		}
	default:
		return node.Decode(target)
	}
	return nil
}

func isTrue(text string) bool {
	return slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(text))
}
