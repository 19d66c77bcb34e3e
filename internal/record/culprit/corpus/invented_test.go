package corpus

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

const typeHeader = "__TypeId__"

// each makes a source's draw from a maker of single records. progress runs from 0 to 1 over the stream.
func each(record func(r *rand.Rand, progress float64) snapshot.Record) func(*rand.Rand, int) []snapshot.Record {
	return func(r *rand.Rand, n int) (records []snapshot.Record) {
		for i := range n {
			records = append(records, record(r, float64(i)/float64(n)))
		}
		return records
	}
}

func documents(document func(r *rand.Rand, progress float64) object) func(*rand.Rand, int) []snapshot.Record {
	return each(func(r *rand.Rand, progress float64) snapshot.Record {
		return snapshot.Record{Key: []byte(uuid(r)), Value: encode(document(r, progress))}
	})
}

func uuid(r *rand.Rand) string {
	return fmt.Sprintf("%08x-%04x-4%03x-a%03x-%012x", r.Uint32(), r.IntN(1<<16), r.IntN(1<<12), r.IntN(1<<12), r.Int64N(1<<48))
}

func instant(r *rand.Rand) string {
	return time.UnixMilli(1_700_000_000_000 + r.Int64N(1e9)).UTC().Format(time.RFC3339Nano)
}

func price(r *rand.Rand) float64 { return math.Round(math.Exp(3+r.NormFloat64())*100) / 100 }

func order(r *rand.Rand, _ float64) object {
	return object{"id": uuid(r), "customerId": fmt.Sprint("c-", r.IntN(5000)), "amount": price(r), "currency": pick(r, "EUR", "EUR", "USD", "GBP"), "ts": instant(r)}
}

func sometimes(r *rand.Rand, share float64, document object, name string, value any) {
	if r.Float64() < share {
		document[name] = value
	}
}

// event has one of four types. The last is rare.
func event(r *rand.Rand) (kind string, fields object) {
	switch n := r.IntN(100); {
	case n < 50:
		fields = object{"amount": price(r), "sku": fmt.Sprint("SKU", r.IntN(900))}
		sometimes(r, 0.3, fields, "coupon", "SPRING")
		return "created", fields
	case n < 80:
		return "paid", object{"amount": price(r), "method": pick(r, "card", "cash"), "captured": r.IntN(2) == 0}
	case n < 98:
		return "shipped", object{"carrier": pick(r, "DHL", "UPS"), "parcel": object{"grams": 1 + r.IntN(9000)}}
	default:
		return "refunded", object{"note": "damaged in transit", "cents": r.IntN(9000)}
	}
}

func kindByField(name string) func(snapshot.Record) string {
	return func(record snapshot.Record) string {
		kind, _ := decode(record.Value)[name].(string)
		return kind
	}
}

func kindByHeader(record snapshot.Record) string {
	if len(record.Headers) == 0 {
		return ""
	}
	return string(record.Headers[0].Value)
}

func kindByFields(record snapshot.Record) string {
	names := slices.Sorted(maps.Keys(decode(record.Value)))
	return fmt.Sprint(slices.DeleteFunc(names, func(name string) bool { return name == "coupon" }))
}

func optionalFields(r *rand.Rand, _ float64) object {
	document := order(r, 0)
	sometimes(r, 0.5, document, "note", "leave at the door")
	sometimes(r, 0.9, document, "email", fmt.Sprintf("u%d@example.com", r.IntN(9999)))
	sometimes(r, 0.02, document, "gift", object{"wrap": true})
	document["discount"] = nil
	sometimes(r, 0.2, document, "discount", price(r))
	return document
}

func nestedItems(r *rand.Rand, _ float64) object {
	items := []any{}
	for range r.IntN(5) {
		item := object{"sku": fmt.Sprint("SKU", r.IntN(900)), "quantity": 1 + r.IntN(4), "price": price(r)}
		sometimes(r, 0.1, item, "options", []any{"red", "xl"})
		items = append(items, item)
	}
	address := object{"city": pick(r, "Köln", "Paris", "Oslo", "San José"), "zip": fmt.Sprintf("%05d", r.IntN(1e5))}
	sometimes(r, 0.25, address, "floor", r.IntN(9))
	return object{"id": r.Int64N(1e12), "items": items, "customer": object{"name": "Ann Lee", "address": address}, "time": instant(r)}
}

func maplike(key func(*rand.Rand) string) func(*rand.Rand, float64) object {
	return func(r *rand.Rand, _ float64) object {
		balances := object{}
		for range r.IntN(4) {
			balances[key(r)] = object{"amount": price(r), "frozen": r.IntN(9) == 0}
		}
		return object{"id": uuid(r), "balances": balances, "region": pick(r, "eu", "us"), "sequence": r.IntN(1e6)}
	}
}

// changeCapture is Debezium's envelope. A tombstone follows each delete.
func changeCapture(r *rand.Rand, n int) (records []snapshot.Record) {
	for len(records) < n {
		op, key := pick(r, "c", "c", "c", "u", "u", "u", "u", "u", "u", "d"), encode(object{"id": r.IntN(1e6)})
		document := object{"op": op, "before": order(r, 0), "after": order(r, 0), "ts_ms": 1_700_000_000_000 + len(records), "source": object{"table": "orders", "lsn": len(records)}}
		switch op {
		case "c":
			document["before"] = nil
		case "d":
			document["after"] = nil
		}
		if records = append(records, snapshot.Record{Key: key, Value: encode(document)}); op == "d" {
			records = append(records, snapshot.Record{Key: key})
		}
	}
	return records[:n]
}

// telemetry has thirty optional readings, from ones that most records have to ones that few ever do.
func telemetry(r *rand.Rand, _ float64) object {
	readings := object{}
	for i := range 30 {
		sometimes(r, math.Pow(0.75, float64(i+1)), readings, fmt.Sprintf("sensor%c%c", 'A'+i%26, 'a'+i/26), r.NormFloat64()*40)
	}
	return object{"device": fmt.Sprint("dev-", r.IntN(40)), "ts": 1_700_000_000 + r.IntN(1e5), "battery": r.IntN(101), "readings": readings}
}

func oneOf(r *rand.Rand, _ float64) object {
	kind, fields := event(r)
	return object{"id": uuid(r), kind: fields}
}

func inventedSources() []source {
	sources := []source{
		{name: "orders", draw: documents(order)},
		{name: "optional fields", draw: documents(optionalFields)},
		{name: "nested items", draw: documents(nestedItems)},
		{name: "types by field", kindOf: kindByField("type"), draw: documents(func(r *rand.Rand, _ float64) object {
			kind, fields := event(r)
			fields["type"], fields["id"] = "order."+kind, uuid(r)
			return fields
		})},
		{name: "types in envelope", kindOf: kindByField("type"), draw: documents(func(r *rand.Rand, _ float64) object {
			kind, fields := event(r)
			return object{"specversion": "1.0", "type": "com.acme." + kind, "id": uuid(r), "time": instant(r), "data": fields}
		})},
		{name: "types by header", kindOf: kindByHeader, draw: each(func(r *rand.Rand, _ float64) snapshot.Record {
			kind, fields := event(r)
			return snapshot.Record{Value: encode(fields), Headers: []snapshot.Header{{Name: typeHeader, Value: []byte("com.acme." + kind)}, {Name: "trace", Value: []byte(uuid(r))}}}
		})},
		{name: "types by nothing", kindOf: kindByFields, draw: documents(func(r *rand.Rand, _ float64) object {
			_, fields := event(r)
			fields["id"] = uuid(r)
			return fields
		})},
		{name: "one of four", kindOf: kindByFields, draw: documents(oneOf)},
		{name: "map by ID", draw: documents(maplike(uuid))},
		{name: "map by word", draw: documents(maplike(func(r *rand.Rand) string {
			return fmt.Sprintf("%c%c%c", 'A'+int(r.ExpFloat64()*2)%26, 'A'+r.IntN(4), 'A'+r.IntN(4))
		}))},
		{name: "change capture", kindOf: kindByField("op"), draw: changeCapture},
		{name: "telemetry", draw: documents(telemetry)},
		{name: "rollout", draw: documents(func(r *rand.Rand, progress float64) object {
			document := order(r, 0)
			if r.Float64() < (progress-0.3)*3 {
				document["channel"], document["version"] = pick(r, "web", "app"), 2
			}
			return document
		})},
		{name: "tolerated junk", faults: []change{retyped, renamed}, draw: each(func(r *rand.Rand, _ float64) snapshot.Record {
			value := encode(order(r, 0))
			if r.IntN(25) == 0 {
				value = pick(r, []byte("ping"), []byte("heartbeat from node 3"), value[:20], []byte{})
			}
			return snapshot.Record{Value: value}
		})},
		{name: "compacted", draw: each(func(r *rand.Rand, _ float64) snapshot.Record {
			return snapshot.Record{Key: []byte(uuid(r)), Value: pick(r, encode(order(r, 0)), encode(order(r, 0)), encode(order(r, 0)), nil)}
		})},
	}
	for i := range sources {
		sources[i] = withJSONChanges(sources[i])
	}
	return sources
}
