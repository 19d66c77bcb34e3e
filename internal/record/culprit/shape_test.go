package culprit

import (
	"slices"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// The checksums are in users' state files. If they change, every topic looks new after an upgrade.
func TestLayoutsKeepTheirStoredChecksums(t *testing.T) {
	for name, c := range map[string]struct {
		log  log
		want []uint32
	}{
		"JSON":            {orders(60), []uint32{0x73dcb2f9}},
		"three types":     {events(60), []uint32{0x9f203aa4, 0xc57ecc8b, 0xff3f5901}},
		"keys":            {keyed(orders(60)), []uint32{0x719c7871}},
		"maps and arrays": {logOf(60, call), []uint32{0xd68a758c, 0x02e3c081}},
		"integers":        {integers(60), []uint32{0x9570cd41}},
		"columns":         {readings(60), []uint32{0xa600b90d}},
		"compressed":      {gzipped(orders(60)), []uint32{0xbb547b5f}},
		"framed":          {logOf(60, func(i int) string { return "\x00\x00\x00\x00\x07" + order(i) }), []uint32{0xf6edeb3c}},
	} {
		var records []snapshot.Record
		for _, scanned := range c.log {
			records = append(records, scanned.Record)
		}
		if got := (Shape{}).With(NewSample("orders", records, nil), true).Layouts; !slices.Equal(got, c.want) {
			t.Errorf("%s: got %#v, want %#v", name, got, c.want)
		}
	}
}
