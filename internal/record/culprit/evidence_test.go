package culprit

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func release(l log, first int) log {
	return l.edit(first, len(l)-1, func(r *snapshot.Scanned) { r.Value = []byte(mistyped) })
}

func TestOneSkipPassesAFewBadRecords(t *testing.T) {
	for name, c := range map[string]struct {
		log        log
		records    int
		lastOffset int64
	}{
		"one":                      {orders(1400).with(1010, mistyped), 1, 1010},
		"three alike":              {orders(1400).with(1010, mistyped).with(1050, mistyped).with(1300, mistyped), 3, 1300},
		"three of different sorts": {orders(1400).with(1010, mistyped).with(1050, `{"id`).with(1300, "oops"), 1, 1300},
		"not an unusual one":       {orders(1400).with(1010, mistyped).with(1050, noAmount), 1, 1010},
		"not into a release":       {release(orders(1400), 1100).with(1010, `{"id`).with(1020, `{"id`).with(1300, `{"id`), 3, 1020},
		"two that lack a field":    {orders(1400).with(1000, noAmount).with(1020, noAmount), 2, 1020},
		"as many as are few":       {release(orders(1010), 1000), MaxFew, 1009},
	} {
		if e := c.log.search(1000).Culprits()[0]; !e.IsStrong() || e.IsRelease() || e.Records != c.records || e.LastOffset != c.lastOffset {
			t.Errorf("%s: got %+v, want %d records and a skip through %d", name, e, c.records, c.lastOffset)
		}
	}
}

func TestAReleaseIsToldAsOneEvenAfterSkips(t *testing.T) {
	for _, commit := range []int{900, 1000, 1003} {
		first := max(commit, 1000)
		e := release(orders(1500), 1000).search(commit).Culprits()[0]
		want := Evidence{
			Topic: "orders", Partition: 3, Offset: int64(first), LastOffset: int64(first), Behind: first - commit, Confidence: Strong, Reason: TypeChanged,
			Detail: e.Detail, Broken: true, Records: 1500 - first, Since: time.Unix(1_700_000_000+int64(first), 0).UTC(), Field: "amount", NewestShare: 1,
		}
		if e != want || !e.IsRelease() {
			t.Errorf("with the commit at %d:\ngot  %+v\nwant %+v", commit, e, want)
		}
	}
}

func TestWhatTheConsumerShowsIsEvidence(t *testing.T) {
	surrogate := strings.Replace(order(1), `"c7`, `"c\ud83d`, 1)
	framed := func(id byte) string { return "\x00\x00\x00\x00" + string(id) + "\x06abc" }
	compacted := keyed(orders(1400)).edit(1000, 1000, tombstoneOf(7)).search(1000)
	compacted.SetCompacted()
	for name, c := range map[string]struct {
		search *Search
		want   string // as it is, after a death, and after crashes
	}{
		"a lone surrogate 16 on": {orders(400).with(316, surrogate).search(300), "weak weak strong"},
		"a new schema one on":    {logOf(400, func(int) string { return framed(1) }).with(301, framed(2)).search(300), "weak strong strong"},
		"a field missing 405 on": {orders(1500).with(1405, noAmount).search(1000), "weak weak strong"},
		"beyond the batch":       {orders(1700).with(1600, noAmount).search(1000), "weak weak weak"},
		"too few to vouch":       {orders(430).with(419, nulled).search(30), "weak weak weak"},
		"a compacted tombstone":  {compacted, "weak weak strong"},
		"junk that it tolerates": {orders(400).every(60, "ping").with(301, `{"cut`).search(300), "weak weak weak"},
	} {
		e := &c.search.Culprits()[0]
		if got := fmt.Sprint(e.Confidence, " ", e.AfterDeath().Confidence, " ", e.AfterCrash().Confidence); got != c.want {
			t.Errorf("%s: got %s, want %s: %+v", name, got, c.want, e)
		}
	}
	if found := orders(1400).with(1001, noAmount).with(1200, mistyped).search(1000).Culprits(); !found[0].Broken || found[1].Broken || found[1].AfterCrash().IsStrong() {
		t.Errorf("a broken record in the batch explains the crash, got %+v", found)
	}
}

func TestEvidenceSurvivesJSON(t *testing.T) {
	l := orders(1400).with(999, "oops").with(1002, nulled).with(1010, mistyped).with(1020, `{"id`).
		edit(1010, 1010, func(r *snapshot.Scanned) { r.Time = time.UnixMilli(1 << 60) }).
		edit(1399, 1399, func(r *snapshot.Scanned) { r.Damage, r.LastOffset = snapshot.FailedChecksum, 1420 })
	for _, e := range append(l.search(1000).Culprits(), orders(400).with(301, nulled).search(300).Culprits()...) {
		var read Evidence
		saved, err := json.Marshal(e)
		if err == nil {
			err = json.Unmarshal(saved, &read)
		}
		if err != nil || read != e {
			t.Errorf("%+v came back as %+v: %v", e, read, err)
		}
	}
}

func TestTheSentenceIsBoundedAndStandsStill(t *testing.T) {
	for _, commit := range []int{0, 20} {
		early, late := orders(30).with(25, mistyped).search(commit).Culprits()[0], orders(900).with(25, mistyped).with(800, mistyped).search(commit).Culprits()[0]
		if early.Detail != late.Detail {
			t.Errorf("%q became %q", early.Detail, late.Detail)
		}
	}
	deep := func(value string) string {
		return strings.Repeat(`{"`+strings.Repeat("ü", 50)+`":`, 20) + value + strings.Repeat("}", 20)
	}
	e := logOf(100, func(int) string { return deep("1") }).with(90, deep(`"1"`)).search(80).Culprits()[0]
	if len(e.Detail) > MaxDetailBytes || len(e.Field) > maxPathBytes || !utf8.ValidString(e.Detail) || !strings.Contains(e.Detail, "is a string") {
		t.Errorf("got %+v", e)
	}
}

func TestAMapsKeyIsHiddenThoughEveryRecordHasIt(t *testing.T) {
	for layout, want := range map[string]string{
		`{"id": 1, "balances": {"alice.smith": %s}}`:                     "balances.*",
		`{"id": 1, "balances": {"alice": %s, "bob": 2}}`:                 "balances.*",
		`{"id": 1, "ledger": {"alice": %s, "bob jones": 2}}`:             "ledger.*",
		`{"id": 1, "ledger": {"alice": {"due": %s}, "bob": {"due": 2}}}`: "ledger.*.due",
		`{"id": 1, "dueByUser": {"alice": %s}}`:                          "dueByUser.*",
		`{"alice.smith": %s, "bob.jones": 2}`:                            "*",
		`{"id": 1, "address": {"floor": %s, "door": 2}}`:                 "address.floor",
		`{"id": 1, "details": {"amount": %s, "currency": "EUR"}}`:        "details.amount",
		`{"http.status": %s, "http.method": "GET"}`:                      "http.status",
	} {
		e := logOf(400, func(int) string { return fmt.Sprintf(layout, "1") }).with(350, fmt.Sprintf(layout, `"1"`)).search(300).Culprits()[0]
		if e.Field != want || strings.Contains(e.Detail, "alice") {
			t.Errorf("%s: got %+v, want the field %s", layout, e, want)
		}
	}
}

func TestARareKindOfEventIsNotTakenForASkippedRecord(t *testing.T) {
	const (
		ownField  = `{"id": 1001, "customerId": "c7", "amount": "free", "status": "NEW", "voucher": "v1"}`
		ownName   = `{"id": 1001, "customerId": "c7", "amount": "free", "status": "GIFT"}`
		newStatus = `{"id": 1001, "customerId": "c7", "amount": 2.5, "status": "LATE"}`
		slip      = `{"id": 1001, "customerId": "c7", "amount": "12.5", "status": "NEW"}`
	)
	release := func(r *snapshot.Scanned) { r.Value = []byte(ownField) }
	for name, c := range map[string]struct {
		log    log
		commit int
		strong bool
	}{
		"with a field of its own":    {orders(200).with(10, ownField).with(60, ownField), 30, false},
		"with a name of its own":     {orders(400).with(50, ownName).with(80, newStatus).with(130, ownName), 100, false},
		"just before the commit":     {orders(400).with(50, ownField).with(99, ownField), 100, false},
		"the only one, just before":  {orders(400).with(99, ownField), 100, true},
		"nothing else is new in it":  {orders(200).with(10, slip).with(60, slip), 30, true},
		"most that wait are like it": {orders(400).edit(97, 399, release), 100, true},
		"too rare to lie right here": {orders(1400).with(500, ownField).with(1000, ownField), 1000, true},
	} {
		if found := c.log.search(c.commit).Culprits(); len(found) == 0 || found[0].IsStrong() != c.strong {
			t.Errorf("%s: got %+v", name, found)
		}
	}
}
