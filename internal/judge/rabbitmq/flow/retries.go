package flow

// retries follows the number of messages that go round a retry queue. It keeps falling if their retries end, and never does if they circle for ever:
//
//	in the retry queue at each poll
//	9 14 11 12 8 13    three in ten fail twice
//	5  5  5  5 6  6    five never succeed, and then six
//
// Its JSON names are a stored format.
type retries struct {
	// Waiting and Held are the messages in the retry queues, and with the consumers, at the last poll.
	Waiting int64 `json:"waiting,omitempty"`
	Held    int64 `json:"held,omitempty"`
	// Ending is the recent share of polls that showed fewer messages than the one before, or none.
	Ending float32 `json:"ending,omitempty"`
}

// oftenEnding is more than a message shows that is between the two queues at some polls.
const oftenEnding = 0.25

// observe returns how many messages are on the round. One poll may count a message in both queues, or twice in one, so it takes two.
func (rs *retries) observe(s step, r Reading, settings Settings) (away int64) {
	if !r.Retries {
		*rs = retries{}
		return 0
	}
	var ended float32
	if r.AwaitingRetry+r.Depth.Messages < max(1, rs.Waiting) {
		ended = 1
	}
	away = min(rs.Waiting+rs.Held, r.AwaitingRetry+r.Depth.Unacked)
	rs.Waiting, rs.Held = r.AwaitingRetry, r.Depth.Unacked
	rs.Ending += (ended - rs.Ending) * min(1, float32(s.elapsed)/float32(settings.StallAfter))
	return away
}
