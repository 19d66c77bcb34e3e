package explain

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
)

// policyKeys is a policy's definition.
type policyKeys map[string]json.RawMessage

func (k policyKeys) setText(key, value string) { k[key], _ = json.Marshal(value) } // a string always encodes

func (k policyKeys) setNumber(key string, value int64) { k[key] = fmt.Append(nil, value) }

// definition returns the keys of the policy in effect, without the operator policy's.
func (q Queue) definition() policyKeys {
	keys := policyKeys{}
	for _, p := range q.Detail.Policies {
		if p.Name == q.PolicyName {
			maps.Copy(keys, p.Definition)
		}
	}
	return keys
}

// policyCommand sets a policy for this queue alone. Only one policy applies to a queue, so the new
// one outranks all others, and keys must start from the definition of the one that it displaces.
func (q Queue) policyCommand(name string, keys policyKeys) []string {
	definition, _ := json.Marshal(keys) // its values are JSON already
	priority := 0
	for _, p := range q.Detail.Policies {
		priority = max(priority, p.Priority)
	}
	return []string{
		"rabbitmqctl", "set_policy", "--vhost=" + q.VHost, "--apply-to=queues", fmt.Sprintf("--priority=%d", priority+1),
		name, "^" + regexp.QuoteMeta(q.Name) + "$", string(definition),
	}
}
