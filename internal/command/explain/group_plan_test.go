package explain

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/command/savefile"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// threeRecords stands in for a partition whose last record may be damaged.
type threeRecords struct {
	GroupReader
	last snapshot.Damage
}

func (r threeRecords) Scan(_ context.Context, _ snapshot.Fetch, visit func(snapshot.Scanned) bool) snapshot.ScanEnd {
	for i, damage := range []snapshot.Damage{snapshot.Intact, snapshot.Intact, r.last} {
		visit(snapshot.Scanned{Record: snapshot.Record{Offset: int64(i)}, LastOffset: int64(i), Damage: damage})
	}
	return snapshot.ScanEnd{Next: 3}
}

func TestASavedFileDoesNotPassAGoodRecordOffAsTheBadOne(t *testing.T) {
	for damage, want := range map[snapshot.Damage]string{snapshot.Intact: "0 good, 1 good, 2 skipped, ", snapshot.FailedChecksum: "0 good, 1 good, "} {
		file, err := savefile.Create(filepath.Join(t.TempDir(), "saved.jsonl"))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = file.Close() })
		a := &GroupAnswer{question: GroupQuestion{Save: file, Progress: func(string, int64, int64) {}}}
		if _, err := a.walk(t.Context(), threeRecords{last: damage}, &PartitionAnswer{Topic: "orders"}, 0, 2); err != nil {
			t.Fatal(err)
		}
		if err := file.Keep(); err != nil {
			t.Fatal(err)
		}
		saved, err := savefile.Open(file.Path())
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		err = saved.Each(func(r savefile.Record) error {
			got += fmt.Sprintf("%d %s, ", r.Offset, r.Kind)
			return nil
		})
		if err != nil || got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}
