package scorecard

import (
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/dev/lab"
)

const connectorFailed = "KafkaConnectorFailed"

var timingOut = lab.Behaviour{TimeOut: true}

// kafkaConnectRows play on distributed workers.
var kafkaConnectRows = []row{
	{
		name: "kafka-connect-bad-record", story: "A sink's task fails on a truncated record",
		want: page(3, connectorFailed, "Task 0", "JsonEOFException", "The culprit is").lasting(8),
		stage: func(s *scene) {
			poisonAfterWarmUp(s.connector(lab.ConnectSink), lab.TruncatedOrder)(s)
		},
	},
	{
		name: "kafka-connect-dependency", story: "A sink's task fails on its database, and a truncated record arrives just after",
		want: page(3, connectorFailed, "SocketTimeoutException", "Skip no record").lasting(8),
		stage: func(s *scene) {
			sink, _ := s.warmConsumer(s.connector(lab.ConnectSink))
			s.begin()
			sink.behave(timingOut)
			s.sleep(20 * time.Second)
			s.produce(lab.TruncatedOrder)
		},
	},
	{
		name: "kafka-connect-source", story: "A source's task fails",
		want: page(3, connectorFailed, "Task 0", "SocketTimeoutException"),
		stage: func(s *scene) {
			source := s.consumer(s.connector(lab.ConnectSource), working)
			s.sleep(warmUp)
			s.begin()
			source.behave(timingOut)
		},
	},
	{
		name: "kafka-connect-never-starts", story: "A new connector fails to start",
		want: page(3, connectorFailed, "The connector itself"),
		stage: func(s *scene) {
			s.consumer(s.connector(lab.ConnectSource), timingOut)
			s.begin()
		},
	},
	{
		name: "kafka-connect-no-headers", story: "A sink dead-letters all of a quiet topic, with no headers, into a topic whose name says nothing",
		// A minute to find the source, two commits a minute apart until a whole one has failed, stall-after, and a scrape.
		want: page(6, "KafkaAllRecordsFailing", `Group "connect-`),
		stage: func(s *scene) {
			app, deadLetters := s.connector(lab.ConnectSink), s.topic+"-sinks-dlq"
			s.must(s.kafka.CreateTopic(deadLetters, 1, nil))
			app.Properties = settings{"errors.tolerance": "all", "errors.deadletterqueue.topic.name": deadLetters}
			_, stopOrders := s.warmConsumer(app)
			stopOrders()
			s.begin()
			s.pace(0.5, func(n int) {
				for _, order := range s.orders(n) {
					s.produce(order[:len(order)-1])
				}
			})
		},
	},
	{
		name: "kafka-connect-paused", story: "A sink that tolerates errors is paused for 12 minutes, with a truncated record waiting, and is then resumed",
		want: noPage(17),
		stage: func(s *scene) {
			app := s.connector(lab.ConnectSink)
			app.Properties = settings{"errors.tolerance": "all"}
			s.warmConsumer(app)
			s.sleep(3 * time.Minute) // until its commits, a minute apart, are a habit
			s.begin()
			s.tellConnector(app, "pause")
			s.sleep(30 * time.Second)
			s.produce(lab.TruncatedOrder)
			s.sleep(12 * time.Minute)
			s.tellConnector(app, "resume")
		},
	},
	{
		name: "kafka-connect-stopped", story: "A sink is stopped half a minute after it failed on a truncated record",
		want: ticket(10, "KafkaConsumerStopped"),
		stage: func(s *scene) {
			app := s.connector(lab.ConnectSink)
			poisonAfterWarmUp(app, lab.TruncatedOrder)(s)
			s.sleep(30 * time.Second)
			s.tellConnector(app, "stop")
		},
	},
	{
		name: "kafka-connect-deleted", story: "The same sink is deleted",
		want: nothing(10),
		stage: func(s *scene) {
			sink, _ := s.warmConsumer(s.connector(lab.ConnectSink))
			s.begin()
			s.produce(lab.TruncatedOrder)
			s.sleep(30 * time.Second)
			sink.stop()
		},
	},
	{
		name: "kafka-connect-rolling-restart", story: "Two workers are restarted in turn, under a sink that tolerates a truncated record each minute",
		want: nothing(18),
		stage: func(s *scene) {
			workers := []lab.App{s.connectWorker("etl-" + s.id), s.connectWorker("etl-" + s.id)}
			instances := []*application{s.run(workers[0], working), s.run(workers[1], working)}
			app := lab.App{Framework: lab.ConnectSink, Worker: workers[0].Worker, Properties: settings{"errors.tolerance": "all"}}
			sink, _ := s.warmConsumer(app)
			s.pace(1.0/60, func(n int) { s.produce(slices.Repeat([][]byte{lab.TruncatedOrder}, n)...) })
			s.begin()
			for i, worker := range workers {
				instances[i].stop()
				s.sleep(time.Minute)
				s.run(worker, working)
				s.sleep(time.Minute)
			}
			s.t.Cleanup(sink.stop) // while the workers still run
		},
	},
}

// sharedWorkers holds a function for each site that starts its worker, once, and returns its URL.
var sharedWorkers sync.Map

// connector describes one on the worker that the site's rows share.
func (s *scene) connector(framework lab.Framework) lab.App {
	start, _ := sharedWorkers.LoadOrStore(s.site, sync.OnceValues(func() (string, error) {
		worker := s.connectWorker("etl")
		_, err := s.world.clients.Start(worker, working)
		return worker.Worker, err
	}))
	url, err := start.(func() (string, error))()
	s.must(err)
	return lab.App{Framework: framework, Worker: url}
}

func (s *scene) connectWorker(cluster string) lab.App {
	worker, err := lab.ConnectWorkerOf(s.kafka.Addr(), cluster)
	s.must(err)
	worker.Properties = settings{}
	connectDefaults.addTo(worker.Properties, "")
	timings{"scheduled.rebalance.max.delay.ms": 5 * time.Minute}.addTo(worker.Properties, "")
	return worker
}

// tellConnector pauses, stops or resumes the row's connector. A worker refuses that while it rebalances.
func (s *scene) tellConnector(app lab.App, action string) {
	for ; ; s.sleep(time.Second) {
		request, err := http.NewRequest(http.MethodPut, app.Worker+"/connectors/"+s.group+"/"+action, nil)
		s.must(err)
		response, err := http.DefaultClient.Do(request)
		s.must(err)
		if s.must(response.Body.Close()); response.StatusCode < http.StatusMultipleChoices {
			return
		}
	}
}
