package explain

import (
	"fmt"
	"slices"
	"strings"
)

// difference is one way in which a record departs from the usual ones.
type difference struct {
	sentence string
	// mild marks what most consumers take in their stride, such as a new field.
	mild bool
	// oldSchema and newSchema are the IDs, if the difference is a change of schema.
	oldSchema, newSchema int
}

var dropSeparators = strings.NewReplacer("_", "", "-", "", " ", "")

// stem is the same for names that differ only in letter case and separators.
func stem(name string) string { return dropSeparators.Replace(strings.ToLower(name)) }

// membership describes the fields that an object lost and gained. A lost and a gained name of one stem are a renamed field.
func membership(parent string, lost, gained []string, lossIsMild bool) []difference {
	lost, gained = slices.Compact(slices.Sorted(slices.Values(lost))), slices.Compact(slices.Sorted(slices.Values(gained)))
	heirs := make(map[string]string, len(gained))
	for _, name := range gained {
		heirs[stem(name)] = name
	}
	var out []difference
	renamed := map[string]bool{}
	for _, name := range lost {
		heir, ok := heirs[stem(name)]
		if !ok {
			out = append(out, difference{sentence: fmt.Sprintf("field %q is missing", child(parent, name)), mild: lossIsMild})
			continue
		}
		renamed[heir] = true
		out = append(out, difference{sentence: fmt.Sprintf("field %q was renamed to %q", child(parent, name), child(parent, heir))})
	}
	for _, name := range gained {
		if !renamed[name] {
			out = append(out, difference{sentence: fmt.Sprintf("field %q is new", child(parent, name)), mild: true})
		}
	}
	return out
}

func retyped(path, from, to string) difference {
	subject := "the top level"
	if path != "" {
		subject = fmt.Sprintf("field %q", path)
	}
	return difference{sentence: fmt.Sprintf("%s changed type from %s to %s", subject, from, to)}
}

func child(parent, name string) string {
	if parent == "" {
		return name
	}
	return parent + "." + name
}
