package alerts

import (
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
)

var (
	subjectLabels = strings.Fields("system connector consumergroup topic partition vhost queue reason cause part broker_node finding_address")
	routingLabels = strings.Fields("alertname severity job broker_cluster")
)

// IsSubjectLabel reports whether the exporter puts the label on only some of a cluster's series.
func IsSubjectLabel(name string) bool { return slices.Contains(subjectLabels, name) }

// CheckLabelName refuses a name that a user may not add to the alerts or drop from them.
func CheckLabelName(name string) error {
	if !model.LegacyValidation.IsValidLabelName(name) || strings.HasPrefix(name, model.ReservedLabelPrefix) {
		return fmt.Errorf("%q is not a label name: use letters, digits and underscores, and start with a letter", name)
	}
	if IsSubjectLabel(name) || slices.Contains(routingLabels, name) {
		return fmt.Errorf("the rules and the routing rely on the label %s: choose another", name)
	}
	return nil
}
