package rulepack

import (
	"bytes"
	"cmp"
	"slices"

	"go.yaml.in/yaml/v3"
)

// RuleFile returns the pack as a file for Prometheus.
func (p Pack) RuleFile() string { return legend + encode(p, p) }

type resource struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string `yaml:"kind"`
	Metadata   struct {
		Name   string            `yaml:"name"`
		Labels map[string]string `yaml:"labels,omitempty"`
	} `yaml:"metadata"`
	Spec Pack `yaml:"spec"`
}

// PrometheusRule returns the pack as the Prometheus Operator's resource.
func (p Pack) PrometheusRule(name string, labels map[string]string) string {
	r := resource{APIVersion: "monitoring.coreos.com/v1", Kind: "PrometheusRule", Spec: p}
	r.Metadata.Name, r.Metadata.Labels = name, labels
	return legend + encode(r, p)
}

const legend = `# The exporter judges. last_over_time bridges a new pod. The label finding_address looks up an alert's text.
`

// encode writes a document that holds the pack, with each rule's reason as a comment, and text that rules share only once.
func encode[T Pack | resource](document T, p Pack) string {
	var root yaml.Node
	_ = root.Encode(document) // structs of strings always encode
	groups := field(cmp.Or(field(&root, "spec"), &root), "groups")
	anchors := map[string]*yaml.Node{}
	for i, group := range p.Groups {
		for j, node := range field(groups.Content[i], "rules").Content {
			rule := group.Rules[j]
			node.HeadComment = rule.comment
			if rule.shared.anchor != "" {
				rule.shared.merge(field(node, "annotations"), anchors)
			}
		}
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	_ = encoder.Encode(&root)
	return out.String()
}

// merge replaces the shared annotations by YAML's merge key. The first rule has their text, and the others refer to it.
func (s sharedText) merge(annotations *yaml.Node, anchors map[string]*yaml.Node) {
	common := &yaml.Node{Kind: yaml.MappingNode, Anchor: s.anchor}
	var own []*yaml.Node
	for pair := range slices.Chunk(annotations.Content, 2) {
		if slices.Contains(s.annotations, pair[0].Value) {
			common.Content = append(common.Content, pair...)
		} else {
			own = append(own, pair...)
		}
	}
	if first := anchors[s.anchor]; first != nil {
		common = &yaml.Node{Kind: yaml.AliasNode, Alias: first, Value: s.anchor}
	} else {
		anchors[s.anchor] = common
	}
	annotations.Content = slices.Concat(own, []*yaml.Node{{Kind: yaml.ScalarNode, Value: "<<"}, common})
}

// field returns the value of a mapping's key, or nil.
func field(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[1]
		}
	}
	return nil
}
