// Package deploy holds the Helm chart, the Compose file and the systemd unit, and their tests.
package deploy

// A chart can read only files inside its own folder.
//go:generate sh -c "rm -f helm/poisonwatch/rules/* && cp ../alerts/*.rules.yml helm/poisonwatch/rules"
//go:generate sh -c "rm -f helm/poisonwatch/dashboards/* && cp ../dashboards/*.json helm/poisonwatch/dashboards"
