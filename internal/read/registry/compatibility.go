package registry

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"
)

// subjectsAtOnce is how many subjects are asked about side by side.
const subjectsAtOnce = 16

// Unchecked returns those subjects of the topics whose compatibility is NONE, so that the registry accepts any schema for them.
// It knows a topic's subjects by the default names, TOPIC-key and TOPIC-value. After an error it returns what it has found.
func (c *Client) Unchecked(ctx context.Context, topics []string) (unchecked []string, _ error) {
	if c == nil || len(topics) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	subjects, err := c.api.Subjects(ctx)
	if err != nil {
		return nil, blame(err)
	}
	wanted := map[string]bool{}
	for _, topic := range topics {
		wanted[topic+"-key"], wanted[topic+"-value"] = true, true
	}
	subjects = slices.DeleteFunc(subjects, func(s string) bool { return !wanted[strings.TrimPrefix(s, contextPrefix.FindString(s))] })
	slices.Sort(subjects)
	global := c.api.Compatibility(ctx)[0]
	for some := range slices.Chunk(subjects, subjectsAtOnce) {
		for i, own := range c.api.Compatibility(sr.WithParams(ctx, sr.DefaultToGlobal), some...) {
			if isStatus(own.Err, http.StatusNotFound) { // an older registry's answer for a subject with no setting of its own
				own = global
			}
			if own.Err != nil {
				return unchecked, blame(own.Err)
			}
			if own.Level == sr.CompatNone {
				unchecked = append(unchecked, some[i])
			}
		}
	}
	return unchecked, nil
}
