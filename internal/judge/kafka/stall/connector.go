package stall

import (
	"github.com/poisonwatch/poisonwatch/internal/record/framework"
	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

// Connect says why a sink's group does not move, so there is no need to guess. The user's always_on still counts.

// halted reports whether somebody has paused or stopped the sink.
func (p place) halted() bool {
	return p.group.seen.Connector == snapshot.ConnectorHalted && !p.topic.rule.AlwaysOn
}

// mayBePaused reports whether the consumer is a sink whose status cannot be read. A paused one stays in its group,
// so a broken habit says nothing against it. One that hangs is evicted, and pages then.
func (p place) mayBePaused() bool {
	return p.group.seen.Connector == snapshot.ConnectorUnknown && framework.SinkOf(p.group.seen) != ""
}

// vouchedFor reports whether the sink has not died, whatever its members do.
func (p place) vouchedFor() bool {
	return p.group.seen.Connector == snapshot.ConnectorRunning || p.group.seen.Connector == snapshot.ConnectorMoving
}

// connectorFailed reports whether the sink pages before stall-after, and so needs its culprit at once.
func (p place) connectorFailed() bool { return p.group.seen.Connector == snapshot.ConnectorFailed }
