package savefile

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// version1 is a file as 22759f8 and 9416251 wrote it.
const version1 = `{"topic":"orders","partition":2,"offset":5,"timestamp_ms":1798235566521,"key":null,"value":"","headers":[{"name":"trace","value":"YWJj"},{"name":"none","value":null}]}
{"topic":"orders","partition":2,"offset":6,"timestamp_ms":1798235566521,"key":"/wA=","value":null,"headers":[]}
`

// version2 has the same records, each with its kind.
var version2 = strings.Replace(strings.Replace(version1, `{"topic"`, `{"kind":"good","topic"`, 1), `{"topic"`, `{"kind":"skipped","topic"`, 1)

var version1Records = []Record{
	{Kind: Good, Topic: "orders", Partition: 2, Record: snapshot.Record{
		Offset: 5, Time: time.UnixMilli(1798235566521), Value: []byte{},
		Headers: []snapshot.Header{{Name: "trace", Value: []byte("abc")}, {Name: "none"}},
	}},
	{Kind: Skipped, Topic: "orders", Partition: 2, Record: snapshot.Record{Offset: 6, Time: time.UnixMilli(1798235566521), Key: []byte{0xff, 0}}},
}

func fileWith(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "saved.jsonl")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func readAll(path string) (records []Record, err error) {
	file, err := Open(path)
	if err != nil {
		return nil, err
	}
	err = file.Each(func(r Record) error {
		records = append(records, r)
		return nil
	})
	return records, err
}

func TestVersion1OpensWholeAlsoAfterAnEditorHasSavedIt(t *testing.T) {
	for name, text := range map[string]string{
		"as written":         version1,
		"with kinds":         version2,
		"in capitals":        strings.Replace(version2, "skipped", "SKIPPED", 1),
		"CRLF and blanks":    strings.ReplaceAll(version1, "\n", "\r\n\r\n"),
		"byte order mark":    "\ufeff" + version1,
		"no final line feed": strings.TrimSpace(version1),
	} {
		if got, err := readAll(fileWith(t, text)); err != nil || !reflect.DeepEqual(got, version1Records) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestABadRecordIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		version1[:len(version1)-9]:                          "record 2 is not as --save writes it: unexpected EOF",
		strings.Replace(version2, "skipped", "passed", 1):   "record 2 is not as --save writes it: its kind is none of",
		strings.Replace(version1, `"value":null,`, "", 1):   "record 2 is not as --save writes it: it needs the fields",
		strings.Replace(version1, `"/wA="`, `"plain!"`, 1):  "record 2 is not as --save writes it: illegal base64",
		strings.Replace(version1, `tion":2`, `tion":-2`, 1): "record 1 is not as --save writes it: its partition or offset is negative",
	} {
		if _, err := readAll(fileWith(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func writeAll(w *Writer) error {
	defer w.Close()
	for _, r := range version1Records {
		if err := w.Add(r); err != nil {
			return err
		}
	}
	return w.Keep()
}

func TestAFileThatWasCutShortIsCompletedAndNoOtherIsTouched(t *testing.T) {
	for before, accepted := range map[string]bool{
		"": true, version2[:40]: true, version2[:200]: true, version2: true,
		"my notes\n": false, version2 + version2: false,
	} {
		path := fileWith(t, before)
		w, err := CreateOrResume(path)
		if err != nil {
			t.Fatal(err)
		}
		err = writeAll(w)
		want := before
		if accepted {
			want = version2
		}
		if after, _ := os.ReadFile(path); string(after) != want || (err == nil) != accepted {
			t.Errorf("a file with %q now has %q; error %v", before, after, err)
		}
	}
}

func TestALinkIsNotFollowed(t *testing.T) {
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(fileWith(t, ""), link); err != nil {
		t.Fatal(err)
	}
	for _, open := range []func(string) (*Writer, error){Create, CreateOrResume, Rehearse} {
		if _, err := open(link); err == nil || !strings.Contains(err.Error(), "never overwrites") {
			t.Errorf("got %v", err)
		}
	}
}

func TestNoWriterHarmsTheFileOfAnother(t *testing.T) {
	path := filepath.Join(t.TempDir(), "saved.jsonl")
	begin := func(records []Record) *Writer {
		w, err := CreateOrResume(path)
		for _, r := range records {
			err = errors.Join(err, w.Add(r))
		}
		if err != nil {
			t.Fatal(err)
		}
		return w
	}
	givesUp, first, same, other := begin(version1Records), begin(version1Records), begin(version1Records), begin(version1Records[1:])
	if err := errors.Join(first.Keep(), same.Keep()); err != nil {
		t.Fatal(err)
	}
	if err := other.Keep(); err == nil || !strings.Contains(err.Error(), "never overwrites") {
		t.Errorf("other records under the same name: %v", err)
	}
	err := errors.Join(givesUp.Close(), first.Close(), same.Close(), other.Close())
	text, _ := os.ReadFile(path)
	if left, _ := os.ReadDir(filepath.Dir(path)); err != nil || string(text) != version2 || len(left) != 1 {
		t.Errorf("%v; the folder has %v, and the file %q", err, left, text)
	}
}

// linesOf returns orders from one offset through another, which is the skipped one, as lines with or without kinds.
func linesOf(t *testing.T, from, through int, truncated ...int) (marked, unmarked []string) {
	t.Helper()
	order := func(offset int) snapshot.Record {
		value := fmt.Sprintf(`{"id":%d,"amount":%d}`, offset, offset*7%90)
		if slices.Contains(truncated, offset) {
			value = value[:12]
		}
		return snapshot.Record{Offset: int64(offset), Value: []byte(value)}
	}
	w, err := Create(filepath.Join(t.TempDir(), "saved.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	sorter := Sorter{File: w, Topic: "orders", Skipped: int64(through)}
	for offset := range through + 1 {
		if offset < from {
			sorter.Learn(snapshot.Scanned{Record: order(offset)})
		} else {
			err = errors.Join(err, sorter.Add(order(offset)))
		}
	}
	if err := errors.Join(err, sorter.Flush(), w.Keep(), w.Close()); err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(w.Path())
	return slices.Collect(strings.Lines(string(text))), slices.Collect(strings.Lines(regexp.MustCompile(`"kind":"\w+",`).ReplaceAllString(string(text), "")))
}

func reversed(lines []string) []string {
	lines = slices.Clone(lines)
	slices.Reverse(lines)
	return lines
}

func TestAnEditedFileMeansWhatAPersonExpects(t *testing.T) {
	first, firstUnmarked := linesOf(t, 50, 52, 52)
	second, secondUnmarked := linesOf(t, 53, 57, 52, 55, 57)
	afterMany, _ := linesOf(t, 53, 57, 3, 8, 13, 18, 23, 28, 33, 38, 43, 48, 55, 57)
	overlapping, _ := linesOf(t, 51, 53)
	bystander := strings.Replace(firstUnmarked[1], "}\n", `,"bystander":true}`, 1)
	for name, c := range map[string]struct {
		lines []string
		want  string
	}{
		"as written":                      {second, "53 54 55:broken 56 57:skipped"},
		"after ten skips":                 {afterMany, "53 54 55:broken 56 57:skipped"},
		"the skipped line deleted":        {first[:2], "50 51"},
		"reversed":                        {reversed(first), "52:skipped 51 50"},
		"joined":                          {slices.Concat(first, second), "50 51 52:skipped 53 54 55:broken 56 57:skipped"},
		"joined to itself":                {slices.Concat(first, first), "50 51 52:skipped"},
		"joined to another group's":       {slices.Concat(overlapping[:1], first[:2], []string{strings.Replace(first[1], "good", "skipped", 1)}), "51:skipped 50"},
		"no kinds":                        {firstUnmarked, "50 51 52:skipped"},
		"no kinds, reversed":              {reversed(firstUnmarked), "52:skipped 51 50"},
		"no kinds, a second bad record":   {secondUnmarked, "53 54 55:broken 56 57:skipped"},
		"no kinds, joined":                {slices.Concat(firstUnmarked, secondUnmarked), "50 51 52:broken 53 54 55:broken 56 57:skipped"},
		"no kinds, a bystander":           {[]string{firstUnmarked[0], bystander}, "50 51"},
		"no kinds, joined to a newer one": {slices.Concat(firstUnmarked, second), "50 51 52:skipped 53 54 55:broken 56 57:skipped"},
	} {
		records, err := readAll(fileWith(t, strings.Join(c.lines, "")))
		var got []string
		for _, r := range records {
			got = append(got, strings.TrimSuffix(fmt.Sprintf("%d:%s", r.Offset, r.Kind), ":good"))
		}
		if err != nil || strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

// The sample is a list as this release writes it, after a power cut. It has the first record of version1.
func TestTheListOfSentRecordsOpens(t *testing.T) {
	sent := SentBeside(fileWith(t, version1))
	if err := os.WriteFile(sent.Path, []byte("\n64804769aa7012d02c2f0c3fe8cb4d4d\n0a1b"), 0o600); err != nil {
		t.Fatal(err)
	}
	first, second := ReceiptOf(version1Records[0], snapshot.TopicID{1}), ReceiptOf(version1Records[1], snapshot.TopicID{1})
	if err := sent.Lock(t.Context()); err != nil || !sent.Has(first) || sent.Has(second) || sent.Has(ReceiptOf(version1Records[0], snapshot.TopicID{2})) {
		t.Fatalf("%v: got %x, want only %x", err, slices.Collect(maps.Keys(sent.receipts)), first)
	}
	err := sent.Add([]Receipt{second})
	sent.Close()
	if later := SentBeside(sent.Path); errors.Join(err, later.Read()) != nil || !later.Has(first) || !later.Has(second) {
		t.Errorf("%v: a later run finds %d records, want both", err, len(later.receipts))
	}
}
