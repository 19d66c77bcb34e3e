package connect

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/config/pattern"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// cluster has one status topic, and the sink search-1 with the group connect-search-1.
type cluster struct {
	follower *Follower
	now      time.Time
	log      []snapshot.Record
	workers  map[string]string
	group    snapshot.Group
	// budget is how many records one fetch gets.
	budget  int
	refused bool
	topic   string
	last    Verdicts
}

func newCluster() *cluster {
	c := &cluster{
		now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), workers: map[string]string{"a:8083": "https", "b:8083": "https"},
		group: snapshot.Group{Name: "connect-search-1"}, topic: "etl-3", budget: 100, follower: NewFollower(pattern.Filter{}, pattern.Filter{}),
	}
	c.play("connector=RUNNING@a 0=RUNNING@b")
	return c
}

// play takes words such as 0=FAILED@b (a status of task 0), 0= (a tombstone), -a and +a (a worker), 11m (time passes) and restart.
// It polls at each dot, and returns a letter for the state that each poll gave the group.
func (c *cluster) play(script string) (states string) {
	for word := range strings.FieldsSeq(script) {
		key, value, isStatus := strings.Cut(word, "=")
		switch pause, err := time.ParseDuration(word); {
		case isStatus:
			c.write(key, value)
		case word == ".":
			states += string("?dhomrf"[c.poll()])
		case word == "restart":
			memory := c.follower.Memory()
			c.follower = NewFollower(pattern.Filter{}, pattern.Filter{})
			c.follower.Recall(memory)
		case word == "compact":
			c.log = []snapshot.Record{{Key: []byte("status-connector-other"), Value: []byte(`{"state":"RUNNING"}`)}}
		case err == nil:
			c.now = c.now.Add(pause)
		case word[0] == '-':
			delete(c.workers, word[1:]+":8083")
		default:
			c.workers[word[1:]+":8083"] = "https"
		}
	}
	return states
}

func (c *cluster) write(key, value string) {
	c.now = c.now.Add(time.Second)
	record := snapshot.Record{Time: c.now, Key: []byte("status-task-search-1-" + key)}
	if key == "connector" {
		record.Key = []byte("status-connector-search-1")
	}
	if state, worker, found := strings.Cut(value, "@"); found {
		record.Value = fmt.Appendf(nil, `{"state":%q,"worker_id":"%s:8083","generation":7,"trace":null}`, state, worker)
	}
	c.log = append(c.log, record)
}

func (c *cluster) poll() snapshot.ConnectorState {
	c.now = c.now.Add(15 * time.Second)
	snap := &snapshot.Kafka{
		Health: snapshot.Health{Up: true, At: c.now}, Started: c.now, AllTopics: true, AllGroups: true, ConnectWorkers: c.workers,
		Topics: []snapshot.Topic{{Name: c.topic, Logs: []snapshot.Log{{Read: true, Stable: int64(len(c.log))}}}},
		Groups: []snapshot.Group{c.group}, GroupNames: []string{c.group.Name},
	}
	c.follower.Topics(snap)
	c.follower.TakeLooks(snap, c.answer(c.follower.Looks(snap)))
	c.last = c.follower.Judge(snap, c.answer(c.follower.Fetches(snap)))
	return snap.Groups[0].Connector
}

func (c *cluster) answer(fetches []snapshot.Fetch) []snapshot.Fetched {
	answers := make([]snapshot.Fetched, len(fetches))
	for i, f := range fetches {
		if answers[i].Next = f.From; c.refused {
			answers[i].Problem = &snapshot.Problem{Kind: snapshot.Permission}
			continue
		}
		answers[i].Next = min(f.Until, f.From+int64(c.budget))
		for _, record := range c.log[f.From:answers[i].Next] {
			answers[i].Records = append(answers[i].Records, Condense(record))
		}
	}
	return answers
}

// The letters are those of deleted, halted, orphaned, moving, running and failed.
func TestTimelines(t *testing.T) {
	for name, c := range map[string]struct{ script, want string }{
		"a task fails and is restarted":        {". 0=FAILED@b . restart . 0=RESTARTING@b . 0=RUNNING@b .", "rffmr"},
		"a connector fails":                    {"connector=FAILED@a .", "f"},
		"paused with a failed task":            {"0=FAILED@b . connector=PAUSED@a . connector=RUNNING@a .", "fhf"},
		"stopped":                              {"connector=STOPPED@a 0=UNASSIGNED@b .", "h"},
		"deleted, for good":                    {"0=FAILED@b . connector= 0= . compact restart .", "fdd"},
		"deleted without a tombstone":          {"0=FAILED@b . connector=UNASSIGNED@a . . 1h restart .", "fmdd"},
		"a rolling restart":                    {"connector=UNASSIGNED@a 0=UNASSIGNED@b . -a . +a . 4m . connector=RUNNING@b 0=RUNNING@a .", "mmmmr"},
		"a task fails during one":              {"connector=UNASSIGNED@a -a . 0=FAILED@b .", "mf"},
		"all workers are stopped":              {"connector=UNASSIGNED@a 0=UNASSIGNED@b -a -b . 48h .", "mm"},
		"a worker is killed":                   {"-b .", "o"},
		"an old failure":                       {"0=FAILED@b 48h . -b .", "ff"},
		"an old failure in a retired cluster":  {"0=FAILED@b -a -b . 48h .", "fo"},
		"the former worker writes last":        {"0=FAILED@b connector=UNASSIGNED@b . .", "ff"},
		"a task that was scaled away has gone": {"1=FAILED@b . 1= .", "fr"},
	} {
		if got := newCluster().play(c.script); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestAFailureNamesItsTasksAndTheFirstWorker(t *testing.T) {
	c := newCluster()
	c.play("12=FAILED@b")
	since := c.now
	c.play("3=FAILED@a .")
	if got := c.last.Connectors[0]; got.Name != "search-1" || !slices.Equal(got.Tasks, []int{3, 12}) || got.URL != "https://b:8083" || !got.Since.Equal(since) {
		t.Errorf("got %+v", got)
	}
	if c.play("3= 12=FAILED@evil/$(x) ."); c.last.Connectors[0].URL != "" {
		t.Errorf("a worker that is no address gave %+v", c.last.Connectors[0])
	}
}

func TestNothingIsSaidBeforeTheTopicsEnd(t *testing.T) {
	c := newCluster()
	c.budget = 3
	if got := c.play("0=FAILED@b 0=RUNNING@b ."); got != "?" || c.last.Complete {
		t.Errorf("half way: %s, %+v", got, c.last)
	}
	if got := c.play("."); got != "r" || !c.last.Complete {
		t.Errorf("at the end: %s, %+v", got, c.last)
	}
}

func TestWithoutReadNothingIsKnown(t *testing.T) {
	c := newCluster()
	c.play(".")
	c.refused = true
	got := c.play("0=FAILED@b . .")
	if c.last.Complete {
		t.Error("a refusal passes for a topic that was read")
	}
	c.refused = false
	if got += c.play("."); got != "??f" {
		t.Errorf("got %s", got)
	}
}

func TestACopiedTopicCountsOnlyWithItsWorkers(t *testing.T) {
	for topic, want := range map[string]string{"primary.connect-status": "of", "mm2-status.primary.internal": "ff"} {
		c := newCluster()
		c.topic = topic
		if got := c.play("0=FAILED@b -a -b . +b ."); got != want {
			t.Errorf("%s: got %s, want %s", topic, got, want)
		}
	}
}

func TestARenamedGroupIsKnownByItsClient(t *testing.T) {
	c := newCluster()
	c.group = snapshot.Group{Name: "indexer", Members: []snapshot.Member{{ClientID: "connector-consumer-search-1-0"}}}
	got := c.play(".")
	c.group.Members = nil
	if got += c.play("0=FAILED@b restart ."); got != "rf" || c.last.Connectors[0].Group != "indexer" {
		t.Errorf("got %s, %+v", got, c.last)
	}
}

func TestWhichTopicsAreLookedAt(t *testing.T) {
	snap := &snapshot.Kafka{}
	for _, name := range []string{"__consumer_offsets", "audit", "connect-configs", "orders", "secret-status", "_connect-status"} {
		snap.Topics = append(snap.Topics, snapshot.Topic{Name: name, Logs: make([]snapshot.Log, 1)})
	}
	snap.Groups = []snapshot.Group{{Topics: []snapshot.GroupTopic{{Topic: &snap.Topics[3]}}}}
	_, got := NewFollower(pattern.Filter{Noise: pattern.Must("_*"), Exclude: pattern.Must("secret*")}, pattern.Filter{}).Topics(snap)
	if want := []string{"_connect-status", "audit"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
