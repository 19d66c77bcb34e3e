package topology

import (
	"testing"

	"github.com/poisonwatch/poisonwatch/internal/snapshot"
)

func TestDeliveryLimit(t *testing.T) {
	v3, v4, unlimited, five := snapshot.Version{Major: 3, Minor: 13}, snapshot.Version{Major: 4}, new(int64(-1)), new(int64(5))
	for name, c := range map[string]struct {
		broker      snapshot.Version
		arg, policy *int64
		want        Setting[int64]
	}{
		"no default before 4.0":    {v3, nil, nil, Setting[int64]{}},
		"-1 is a limit before 4.0": {v3, unlimited, nil, Setting[int64]{-1, FromArgument}},
		"default":                  {v4, nil, nil, Setting[int64]{20, FromDefault}},
		"unlimited":                {v4, nil, unlimited, Setting[int64]{}},
		"a number beats unlimited": {v4, unlimited, five, Setting[int64]{5, FromPolicy}},
	} {
		if got := deliveryLimit(c.arg, c.policy, c.broker); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
