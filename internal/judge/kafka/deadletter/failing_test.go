package deadletter

import (
	"testing"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// consumerStory is half an hour of group billing reading topic orders. Its trouble starts at minute 5.
type consumerStory struct {
	perPoll     float64 // records read
	failEvery   int64   // once in trouble
	mendedAt    time.Duration
	commitEvery int // polls
	onlyFirst   int64
	// The topic's producer commits a transaction for each record; it has a second reader; the letters have no headers.
	transactional, secondReader, bare bool
	// backlog means that the consumer works through old records, while few new ones are written.
	backlog bool
	// manualAck means that the consumer commits only after a record that it has handled.
	manualAck bool
}

// progress counts the records read and failed. position is the offset after the last one read, and handled after the last that passed.
type progress struct{ read, failed, position, handled int64 }

func (s consumerStory) readOne(c *cluster, done *progress, elapsed time.Duration) {
	offset, mayFail := done.position, done.read%s.failEvery == 0
	done.read++
	if done.position++; !s.backlog || mayFail {
		c.write("orders", nil)
	}
	inTrouble := elapsed >= 0 && (s.mendedAt == 0 || elapsed < s.mendedAt) && (s.onlyFirst == 0 || done.failed < s.onlyFirst)
	if letter := springLetter("orders", "", offset); inTrouble && mayFail {
		if done.failed++; s.bare {
			letter = nil
		}
		c.write("orders.DLT", letter)
	} else {
		done.handled = done.position
	}
	if s.transactional {
		c.topics["orders"].logs[0] += "m"
		done.position++
	}
}

// run returns from when to when, counted from the start of the trouble, the group is reported. Both are 0 if it never is.
func (s consumerStory) run() (from, until time.Duration) {
	c := newCluster(Settings{FailingAfter: 2 * time.Minute}, "orders", "orders.DLT")
	orders := c.topics["orders"]
	orders.commits["billing"] = 0
	if s.backlog {
		for range 15_000 {
			c.write("orders", nil)
		}
	}
	var done progress
	for poll := range 120 {
		elapsed := time.Duration(poll-20) * 15 * time.Second
		for float64(done.read) < s.perPoll*float64(poll) {
			s.readOne(c, &done, elapsed)
		}
		if s.manualAck {
			orders.commits["billing"] = done.handled
		} else if poll%max(1, s.commitEvery) == 0 {
			orders.commits["billing"] = done.position
		}
		if s.secondReader {
			orders.commits["audit"] = int64(len(orders.logs[0]))
		}
		c.now = c.now.Add(time.Duration(poll%3-1) * 7 * time.Millisecond)
		if len(c.poll().Topics[0].Failing) > 0 {
			if until = elapsed; from == 0 {
				from = elapsed
			}
		}
	}
	return from, until
}

func TestAllRecordsFailing(t *testing.T) {
	const end = 24*time.Minute + 45*time.Second
	for name, c := range map[string]struct {
		story             consumerStory
		by, until, atMost time.Duration // by is 0 for a consumer that must never be reported
	}{
		"5 a second":                     {consumerStory{perPoll: 75, failEvery: 1}, 150 * time.Second, end, end},
		"one a minute":                   {consumerStory{perPoll: 0.25, failEvery: 1}, 5 * time.Minute, end, end},
		"with no headers":                {consumerStory{perPoll: 10, failEvery: 1, bare: true}, 150 * time.Second, end, end},
		"beside a second reader":         {consumerStory{perPoll: 10, failEvery: 1, secondReader: true}, 150 * time.Second, end, end},
		"between transaction markers":    {consumerStory{perPoll: 10, failEvery: 1, transactional: true}, 150 * time.Second, end, end},
		"in a backlog":                   {consumerStory{perPoll: 10, failEvery: 1, backlog: true}, 150 * time.Second, end, end},
		"with a commit every 5 min":      {consumerStory{perPoll: 10, failEvery: 1, commitEvery: 20}, 7*time.Minute + 15*time.Second, end, end},
		"with no commit after a failure": {consumerStory{perPoll: 2, failEvery: 1, manualAck: true}, 150 * time.Second, end, end},
		"the same, until it is mended":   {consumerStory{perPoll: 2, failEvery: 1, manualAck: true, mendedAt: 10 * time.Minute}, 150 * time.Second, 9 * time.Minute, 13 * time.Minute},
		"until it is mended":             {consumerStory{perPoll: 75, failEvery: 1, mendedAt: 10 * time.Minute}, 150 * time.Second, 10 * time.Minute, 11 * time.Minute},

		"one record in a quiet topic":           {story: consumerStory{perPoll: 0.02, failEvery: 1, onlyFirst: 1}},
		"four in a row":                         {story: consumerStory{perPoll: 0.25, failEvery: 1, onlyFirst: 4}},
		"a bad half minute":                     {story: consumerStory{perPoll: 75, failEvery: 1, mendedAt: 30 * time.Second}},
		"the same, with a commit every 5 min":   {story: consumerStory{perPoll: 75, failEvery: 1, mendedAt: 45 * time.Second, commitEvery: 20}},
		"four in a row, with no commit":         {story: consumerStory{perPoll: 0.25, failEvery: 1, onlyFirst: 4, manualAck: true}},
		"every second record":                   {story: consumerStory{perPoll: 75, failEvery: 2}},
		"every second, between markers":         {story: consumerStory{perPoll: 20, failEvery: 2, transactional: true}},
		"one in ten, with a commit every 5 min": {story: consumerStory{perPoll: 20, failEvery: 10, commitEvery: 20, bare: true}},
		"one in ten of a backlog":               {story: consumerStory{perPoll: 100, failEvery: 10, backlog: true, secondReader: true}},
	} {
		from, until := c.story.run()
		if (from > 0) != (c.by > 0) || from > c.by || until < c.until || until > c.atMost {
			t.Errorf("%s: reported from %v until %v, want by %v and until between %v and %v", name, from, until, c.by, c.until, c.atMost)
		}
	}
}

func TestAllFailingWithDeadLettersOutOfOrder(t *testing.T) {
	c := newCluster(Settings{FailingAfter: 2 * time.Minute}, "orders", "orders.DLT")
	var failing []Failing
	for range 12 {
		first := int64(len(c.topics["orders"].logs[0]))
		for i := range int64(15) {
			c.write("orders", nil)
			c.write("orders.DLT", springLetter("orders", "billing", first+i%5*3+i/5)) // as read from three partitions
		}
		c.topics["orders"].commits["billing"] = first + 15
		failing = c.poll().Topics[0].Failing
	}
	if len(failing) != 1 || failing[0].Group != "billing" {
		t.Errorf("got %+v", failing)
	}
}

// writeOrders writes some that fail, or else one that does not, or none.
func (c *cluster) writeOrders(bad, good bool, howManyBad int) {
	if bad {
		for range howManyBad {
			c.write("orders.DLT", springLetter("orders", "billing", c.write("orders", nil)))
		}
	} else if good {
		c.write("orders", nil)
	}
}

func TestUnreadableDeadLettersThatMayCircleProveNoFailing(t *testing.T) {
	for _, hasReader := range []bool{false, true} {
		c := newCluster(Settings{FailingAfter: 2 * time.Minute}, "orders", "orders.DLT")
		c.problem = &snapshot.Problem{Kind: snapshot.Permission}
		var got Topic
		for poll := range int64(20) {
			c.write("orders", nil)
			c.write("orders.DLT", nil)
			if c.topics["orders"].commits["billing"] = poll + 1; hasReader {
				c.topics["orders.DLT"].commits["retry"] = poll + 1
			}
			got = c.poll().Topics[0]
		}
		if (len(got.Failing) > 0) == hasReader {
			t.Errorf("with a reader %v: got %+v", hasReader, got.Failing)
		}
	}
}

func TestAFailingGroupThatWasDeletedStaysGone(t *testing.T) {
	settings := Settings{FailingAfter: 2 * time.Minute}
	c := newCluster(settings, "orders", "orders.DLT")
	commits := c.topics["orders"].commits
	for poll := range int64(14) {
		c.writeOrders(true, false, 1)
		commits["billing"] = poll + 1
		c.poll()
	}
	expect := func(when string, failing bool) {
		t.Helper()
		if got := c.poll().Topics[0]; (len(got.Failing) > 0) != failing || got.Unproven == failing {
			t.Errorf("%s: failing %+v, unproven %v", when, got.Failing, got.Unproven)
		}
	}
	delete(commits, "billing")
	expect("one list lacks it", true)
	expect("it is deleted", false)
	c.someGroupsUnlisted = true
	expect("a broker is down", false)
	memory := c.tally.Memory()
	c.tally = NewTally(settings)
	c.tally.Recall(memory)
	expect("the exporter restarts", false)
	c.someGroupsUnlisted, commits["billing"] = false, 14
	expect("a mended consumer takes its name", false)
	c.writeOrders(true, false, 1)
	commits["billing"] = 15
	expect("which fails again", true)
}

func TestALullDoesNotEndTheFailing(t *testing.T) {
	const day = -1 // in place of a count of polls
	type step struct {
		bad, good, polls int // one record a poll, the bad ones first
		want             string
	}
	for name, story := range map[string]struct {
		perBadPoll  int
		uncommitted bool
		steps       []step
	}{
		"a record every half hour":   {1, false, []step{{9, 0, 12, "failing"}, {0, 0, 120, "failing"}, {1, 0, 120, "failing"}, {0, 3, 4, "over"}}},
		"one good one after a burst": {75, false, []step{{12, 0, 120, "failing"}, {0, 1, 2, "over"}, {0, 0, 120, "over"}}},
		"one bad one after that":     {1, false, []step{{9, 0, 120, "failing"}, {0, 1, 2, "over"}, {1, 0, 20, "over"}, {5, 0, 20, "failing"}}},
		"nothing for a day":          {1, false, []step{{9, 0, 12, "failing"}, {0, 0, day, "unproven"}, {0, 1, 2, "over"}}},
		"stopped with no commit":     {1, true, []step{{9, 0, 12, "failing"}, {0, 100, 120, "failing"}}},
	} {
		c := newCluster(Settings{FailingAfter: 2 * time.Minute}, "orders", "orders.DLT")
		commits := c.topics["orders"].commits
		commits["billing"] = 0
		c.poll()
		for i, s := range story.steps {
			if s.polls == day {
				c.now, s.polls = c.now.Add(24*time.Hour), 1
			}
			var last Topic
			for poll := range s.polls {
				c.writeOrders(poll < s.bad, poll < s.bad+s.good, story.perBadPoll)
				if !story.uncommitted {
					commits["billing"] = int64(len(c.topics["orders"].logs[0]))
				}
				wasFailing := len(last.Failing) > 0
				if last = c.poll().Topics[0]; s.want == "failing" && wasFailing && len(last.Failing) == 0 {
					t.Fatalf("%s: step %d has a gap at poll %d", name, i, poll)
				}
			}
			got := map[[2]bool]string{{true, false}: "failing", {false, true}: "unproven", {}: "over"}[[2]bool{len(last.Failing) > 0, last.Unproven}]
			if got != s.want {
				t.Errorf("%s: %s after step %d, want %s", name, got, i, s.want)
			}
		}
	}
}
