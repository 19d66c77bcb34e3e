package lab

import (
	"encoding/json"

	"github.com/twmb/franz-go/pkg/kgo"
)

// ConnectWorkerOf describes a distributed worker on a free port. Its status topic is named so that only its records give it away.
func ConnectWorkerOf(broker, cluster string) (App, error) {
	port, err := FreePort()
	return App{Framework: ConnectWorker, Broker: broker, Group: cluster, Topic: cluster + "-3", Worker: "http://127.0.0.1:" + port}, err
}

// ConverterTrace is how Connect 4.4 reports truncated JSON, with most of the frames left out. Its messages quote the record.
const ConverterTrace = `org.apache.kafka.connect.errors.ConnectException: Tolerance exceeded in error handler
	at org.apache.kafka.connect.runtime.errors.RetryWithToleranceOperator.execAndHandleError(RetryWithToleranceOperator.java:260)
Caused by: org.apache.kafka.connect.errors.DataException: Converting byte[] to Kafka Connect data failed due to serialization error:
	at org.apache.kafka.connect.json.JsonConverter.toConnectData(JsonConverter.java:345)
	... 14 more
Caused by: com.fasterxml.jackson.core.io.JsonEOFException: Unexpected end-of-input in field name
 at [Source: (byte[])"{"id":0,"amount":12,"curr"; line: 1, column: 26]
	at com.fasterxml.jackson.core.base.ParserMinimalBase._reportInvalidEOF(ParserMinimalBase.java:641)
	... 18 more
`

// ConnectStatus imitates a worker's record on a connector or a task, whose key is such as status-task-search-0.
func ConnectStatus(topic, key, state, trace string) *kgo.Record {
	value, _ := json.Marshal(struct { // strings always encode
		State  string `json:"state"`
		Trace  string `json:"trace,omitempty"`
		Worker string `json:"worker_id"`
	}{state, trace, "connect-0.example:8083"})
	return &kgo.Record{Topic: topic, Key: []byte(key), Value: value}
}
