package pattern

import (
	"strings"
	"testing"
)

func TestMatch(t *testing.T) {
	for _, tc := range []struct {
		pattern, name string
		want          bool
	}{
		{"orders", "orders", true},
		{"orders", "orders-eu", false},
		{"orders", "Orders", false},
		{"orders-*", "orders-", true},
		{"orders-*", "old-orders-eu", false},
		{"*", "a/b\nc\xff", true},
		{"orders.*", "orders.eu", true},
		{"orders.*", "orders-eu", false},
		{"v?", "vé", true},
		{"v?", "v", false},
		{"/", "/", true},
		{"/ann’s/", "ann’s", true},
		{"/eu|us/", "us", true},
		{"/eu|us/", "europe", false},
		{"/(?i).*-dlq/", "Orders-DLQ", true},
	} {
		if got := Must(tc.pattern).Match(tc.name); got != tc.want {
			t.Errorf("%q matches %q = %t", tc.pattern, tc.name, got)
		}
	}
}

func TestBadPatterns(t *testing.T) {
	for text, want := range map[string]string{
		"":          "empty",
		"“a*”":      "curly quotes",
		"/(/":       "missing closing )",
		"/a)|(b/":   "unexpected )",
		"^orders":   "between slashes",
		".*":        "between slashes",
		"orders-.*": "between slashes",
		"a|b":       "between slashes",
		"a[0-9]":    "between slashes",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) = %v, want an error with %q", text, err, want)
		}
	}
}

func TestFilter(t *testing.T) {
	noise := Must("tmp-*")
	for want, filter := range map[string]Filter{
		"a b tmp-1 tmp-2": {},
		"a b":             {Noise: noise},
		"a":               {Noise: noise, Include: Must("*", "/.*/"), Exclude: Must("b")},
		"a b tmp-1":       {Noise: noise, Include: Must("*", "tmp-1")},
		"tmp-2":           {Noise: noise, Include: Must("t*"), Exclude: Must("tmp-1")},
	} {
		var got []string
		for _, name := range []string{"a", "b", "tmp-1", "tmp-2"} {
			if filter.Allows(name) {
				got = append(got, name)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%+v allows %q, want %q", filter, got, want)
		}
	}
}
