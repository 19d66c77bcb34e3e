package topology

// vertex is a queue or a route in the graph of dead letters.
type vertex struct {
	next    []*vertex
	onCycle bool

	order, low int
	onStack    bool
}

// cycleFinder marks the vertices that lie on a cycle, by Tarjan's algorithm.
type cycleFinder struct {
	visited int
	stack   []*vertex
}

func (f *cycleFinder) visit(v *vertex) {
	if v.order > 0 {
		return
	}
	f.visited++
	v.order, v.low, v.onStack = f.visited, f.visited, true
	bottom := len(f.stack)
	f.stack = append(f.stack, v)
	for _, next := range v.next {
		if f.visit(next); next.onStack {
			v.low = min(v.low, next.low)
		}
	}
	if v.low < v.order {
		return
	}
	component := f.stack[bottom:]
	for _, member := range component {
		member.onStack, member.onCycle = false, len(component) > 1
	}
	f.stack = f.stack[:bottom]
}
