package flow

// backlog is how a queue was doing whose messages wait for long, when it last gave no cause for a look.
// Behind a backlog, one consumer's hang shows only as a loss of pace. The zero value is no backlog. Its JSON names are a stored format.
type backlog struct {
	// Depth is the lowest since then, and Rate the highest number of messages finished in a second.
	Depth int64   `json:"depth"`
	Rate  float32 `json:"rate"`
}

func (b *backlog) observe(now sample, rate float64) {
	if b.Depth == 0 {
		b.Depth = now.Messages
	}
	b.Depth, b.Rate = min(b.Depth, now.Messages), max(b.Rate, float32(rate))
}

// givesCause reports whether it has grown by a quarter, or several consumers have lost half the pace of one. That lasts until looks find them all at work.
func (b *backlog) givesCause(now sample, rate float64, hs *holders, settings Settings) bool {
	lost := float64(b.Rate) - rate
	slowed := 2*lost*float64(now.Consumers) > float64(b.Rate) && lost*settings.StallAfter.Seconds() > fewMessages
	fallsBehind := now.Consumers > 1 && (slowed || now.Messages > b.Depth*5/4+fewMessages)
	return b.Depth > 0 && (fallsBehind || hs.inARow > 0 && !hs.allWork())
}
