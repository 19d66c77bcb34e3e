package findings

import (
	"cmp"
	"slices"
)

// maxPartitionAlerts is about how many partitions of a cluster raise an alert each. Prometheus fills in every alert's text
// at every evaluation, which takes it most of a millisecond, and a group's partitions are one notification anyway.
const maxPartitionAlerts = 2000

// surplusPartitions returns the open findings that raise no alert because there are too many. In each topic of each
// group the oldest two or more still do, so that every incident is told, and goes on when one of its partitions moves.
func (s *Source) surplusPartitions() map[key]bool {
	sharing, total := map[key][]*Finding{}, 0
	for i := range s.open {
		if f := &s.open[i]; f.Group != "" && f.Partition != nil {
			topic := key{f.Alert, f.whole().place()}
			sharing[topic], total = append(sharing[topic], f), total+1
		}
	}
	if total <= maxPartitionAlerts {
		return nil
	}
	surplus, share := map[key]bool{}, max(2, maxPartitionAlerts/len(sharing))
	for _, partitions := range sharing {
		slices.SortFunc(partitions, func(a, b *Finding) int { return cmp.Or(a.course.opened.Compare(b.course.opened), a.Compare(b.Subject)) })
		for _, f := range partitions[min(share, len(partitions)):] {
			surplus[f.key()] = true
		}
	}
	return surplus
}
