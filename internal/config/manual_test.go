package config

import (
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestTheManualNamesEverySetting(t *testing.T) {
	var manual string
	for _, name := range []string{"docs/configuration.md", "docs/security.md"} {
		page, err := os.ReadFile("../../" + name)
		if err != nil {
			t.Fatal(err)
		}
		manual += string(page)
	}
	var names []string
	for _, spec := range slices.Concat(generalFlags, kafkaConnectionFlags, kafkaTuningFlags, rabbitMQConnectionFlags, rabbitMQTuningFlags) {
		names = append(names, spec.name)
	}
	for _, section := range []any{file{}, kafkaEntry{}, Override{}, SASL{}, OAuth2{}, Kerberos{}, rabbitMQEntry{}} {
		names = slices.AppendSeq(names, maps.Keys(fields(reflect.ValueOf(section))))
	}
	for _, name := range names {
		if !strings.Contains(manual, name) {
			t.Errorf("the manual does not name %s", name)
		}
	}
}
