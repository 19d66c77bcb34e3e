package config

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	promconfig "github.com/prometheus/common/config"
	"go.yaml.in/yaml/v3"

	"github.com/poisonwatch/poisonwatch/internal/config/duration"
)

// scalar reads a value by the type of its setting, so "5" from a variable is a number, and 007 in a password is text.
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
		if strings.HasSuffix(path, "_file") || strings.HasSuffix(path, "_path") {
			text = promconfig.JoinDir(d.dir, text)
		}
		*target = text
	case *time.Duration:
		parsed, err := duration.Parse(text)
		*target = parsed
		return err
	case *int, *int64:
		n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, into.Type().Bits())
		if err != nil || n < 0 {
			return fmt.Errorf("%q is not a whole number of 0 or more", text)
		}
		into.SetInt(n)
	case *bool:
		on, err := ParseSwitch(text)
		*target = on
		return err
	case *promconfig.URL:
		if node.Decode(target) != nil {
			return errors.New("not a valid URL") // the library's error would show a password in it
		}
	default:
		return node.Decode(target)
	}
	return nil
}

// ParseSwitch reads true or false, in the spellings of YAML and of shell scripts.
func ParseSwitch(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}
