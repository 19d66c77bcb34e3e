package savefile

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// version1 is a file as the first release wrote it.
const version1 = `{"topic":"orders","partition":2,"offset":5,"timestamp_ms":1798235566521,"key":null,"value":"","headers":[{"name":"trace","value":"YWJj"},{"name":"none","value":null}]}
{"topic":"orders","partition":2,"offset":6,"timestamp_ms":1798235566521,"key":"/wA=","value":null,"headers":[]}
`

var version1Records = []Record{
	{Topic: "orders", Partition: 2, Record: snapshot.Record{
		Offset: 5, Time: time.UnixMilli(1798235566521), Value: []byte{},
		Headers: []snapshot.Header{{Name: "trace", Value: []byte("abc")}, {Name: "none"}},
	}},
	{Topic: "orders", Partition: 2, Record: snapshot.Record{Offset: 6, Time: time.UnixMilli(1798235566521), Key: []byte{0xff, 0}}},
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
	err = Read(path, func(r Record) error {
		records = append(records, r)
		return nil
	})
	return records, err
}

func TestVersion1OpensWholeAlsoAfterAnEditorHasSavedIt(t *testing.T) {
	for name, text := range map[string]string{
		"as written":         version1,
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
	if err := w.Finish(); err != nil {
		return err
	}
	return w.Sync()
}

func TestAFileThatWasCutShortIsCompletedAndNoOtherIsTouched(t *testing.T) {
	for before, accepted := range map[string]bool{
		"": true, version1[:40]: true, version1[:200]: true, version1: true,
		"my notes\n": false, version1 + version1: false,
	} {
		path := fileWith(t, before)
		w, err := CreateOrResume(path)
		if err != nil {
			t.Fatal(err)
		}
		err = writeAll(w)
		want := before
		if accepted {
			want = version1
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
