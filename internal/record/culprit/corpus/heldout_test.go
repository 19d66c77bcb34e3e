package corpus

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func heldOutRealSources(t *testing.T) []source {
	features := readJSON[struct{ Features map[string]json.RawMessage }](t, "web-features/data.json").Features
	return []source{
		vega(t, "budget"), vega(t, "budgets"), vega(t, "barley"), vega(t, "normal-2d"),
		vegaCSV(t, "species"), vegaCSV(t, "sp500-2000"), vegaCSV(t, "windvectors"), vegaCSV(t, "github"),
		realJSON("time zones", list(t, "timezones.json/timezones.json")),
		realJSON("web features", byName(features)),
		realJSON("country codes", values(t, "countries-list/countries.min.json")),
		realJSON("icon sets", values(t, "@iconify/collections/collections.json")),
		realJSON("fonts", list(t, "google-fonts-complete/api-response.json")),
	}
}

// click has twelve types of event, the n-th of which comes 1/n times as often as the first.
func click(r *rand.Rand, _ float64) object {
	kind := min(11, int(math.Exp(r.Float64()*math.Log(13)))-1)
	properties := object{fmt.Sprintf("count%c", 'A'+kind): r.IntN(50), fmt.Sprintf("label%c", 'A'+kind%5): pick(r, "top", "side", "footer")}
	sometimes(r, 0.15, properties, "experiment", object{"arm": r.IntN(2)})
	return object{"type": fmt.Sprintf("page_%c", 'a'+kind), "id": uuid(r), "userId": pick[any](r, nil, r.IntN(1e6)), "properties": properties, "ts": instant(r)}
}

func logEntry(r *rand.Rand, _ float64) object {
	entry := object{"@timestamp": instant(r), "level": "INFO", "logger": pick(r, "db", "http", "auth"), "message": fmt.Sprintf("took %d ms%s", r.IntN(900), pick(r, "", " (cached)", ", retrying"))}
	if r.IntN(30) == 0 {
		entry["level"], entry["error"] = "ERROR", object{"class": "Timeout", "stack": []any{"a()", "b()"}}
	}
	entry["labels"] = object{"app.kubernetes.io/name": "shop", fmt.Sprint("pod-", r.Uint32()): "true"}
	return entry
}

// connectEnvelope is what Kafka Connect's JsonConverter writes.
func connectEnvelope(r *rand.Rand, _ float64) object {
	schema := object{"type": "struct", "optional": false, "fields": []any{object{"field": "id", "type": "string"}, object{"field": "amount", "type": "double", "optional": true}}}
	return object{"schema": schema, "payload": optionalFields(r, 0)}
}

func trade(r *rand.Rand, progress float64) object {
	return object{
		"symbol": pick(r, "ABC", "XYZ", "QRS"), "price": fmt.Sprintf("%.4f", price(r)), "change": json.Number(fmt.Sprintf("%g", math.Round(r.NormFloat64()*40)/4)),
		"book": []any{[]any{price(r), r.IntN(900)}, []any{price(r), r.IntN(900)}}, "day": fmt.Sprintf("2024-03-%02d", 1+int(progress*3)), "isBuy": r.IntN(2) == 0,
	}
}

func heldOutInventedSources(t *testing.T) []source {
	registered, writeAvro := withRegistry(t), avroWriter()
	inHeader := plain("Avro, ID in a header", nil, truncated, rawJSON)
	inHeader.harmless = []change{newCodec, newHeader, noKey}
	inHeader.draw = each(func(r *rand.Rand, _ float64) snapshot.Record {
		return snapshot.Record{Value: writeAvro(r, 0), Headers: []snapshot.Header{{Name: "__value_schema_id", Value: confluentFrame(avroID)}}}
	})
	return []source{
		withJSONChanges(source{name: "clicks", kindOf: kindByField("type"), draw: documents(click)}),
		withJSONChanges(source{name: "structured logs", kindOf: kindByField("level"), draw: documents(logEntry)}),
		withJSONChanges(source{name: "Connect's envelope", draw: documents(connectEnvelope)}),
		withJSONChanges(source{name: "trades", draw: documents(trade)}),
		withJSONChanges(source{name: "dotted names", draw: documents(func(r *rand.Rand, _ float64) object {
			return object{"http.status": pick(r, 200, 200, 200, 404, 500), "net.peer.ip": fmt.Sprintf("10.0.%d.%d", r.IntN(9), r.IntN(255)), "span_id": fmt.Sprintf("%x", r.Uint64())}
		})}),
		registered(inHeader),
		registered(plain("Avro, two versions", func(r *rand.Rand) []byte { return prefixed(avroID, writeAvro)(r, r.IntN(2)) }, truncated, unknown, rawJSON, errorPage)),
		evolving("Protobuf, no registry", prefixed(protobufID, indexed(protobufWriter)), cut, errorPage),
		plain("Protobuf, two types", func(r *rand.Rand) []byte {
			return slices.Concat(lengthField(1, []byte(uuid(r))), pick(r, lengthField(2, protobufWriter(r, 0)), lengthField(3, lengthField(1, []byte("gone")))))
		}, cut, rawJSON, errorPage),
		plain("Avro in AWS Glue", func(r *rand.Rand) []byte { return slices.Concat(glueFrame, writeAvro(r, 0)) }, rawJSON, errorPage),
		plain("doubles", func(r *rand.Rand) []byte { return binary.BigEndian.AppendUint64(nil, math.Float64bits(price(r))) }, rawJSON, errorPage, cut),
		plain("columns with bars", func(r *rand.Rand) []byte {
			return fmt.Appendf(nil, "%s|%.2f|%s|%d", uuid(r), price(r), pick(r, "", "gift", "fragile, urgent"), r.IntN(9))
		}, errorPage, rawJSON, javaBytes),
	}
}
