// Command dashboards writes the Grafana dashboards into the current folder.
package main

//go:generate go run .

import (
	"encoding/json"
	"log"
	"os"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

var boards = []board{overview, kafka, rabbitMQ}

func main() {
	for _, b := range boards {
		text, err := b.render()
		if err != nil {
			log.Fatal(err)
		}
		if err := os.WriteFile(b.file(), text, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// board is one dashboard. Each also gets the datasource, job, broker_cluster and status_page variables.
type board struct {
	uid, title, description string
	system                  string // a pattern for the systems whose clusters can be chosen
	variables               []*dashboard.QueryVariableBuilder
	rows                    []row
}

type row struct {
	title  string
	panels []panel
}

func (b board) file() string { return b.uid + ".json" }

//nolint:staticcheck // The SDK prefers its v2 schema, which older Grafanas cannot load.
func (b board) render() ([]byte, error) {
	builder := dashboard.NewDashboardBuilder(b.title).Uid(b.uid).Description(b.description).
		Tags([]string{"poisonwatch"}).Time("now-1h", "now").Refresh("1m").Tooltip(dashboard.DashboardCursorSyncCrosshair).
		Link(dashboard.NewDashboardLinkBuilder("poisonwatch").Type(dashboard.DashboardLinkTypeDashboards).
			Tags([]string{"poisonwatch"}).KeepTime(true)).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus")).
		WithVariable(orAll(variable("job", "Job", "poisonwatch_source_polls_total")).AllValue(".*")).
		WithVariable(orAll(variable("broker_cluster", "Cluster",
			`poisonwatch_source_polls_total{job=~"$job", system=~"`+b.system+`"}`)).AllValue(".*"))
	builder.WithVariable(dashboard.NewTextBoxVariableBuilder("status_page").Label("Status page").
		Description("The exporter's --web.external-url, with no trailing slash, for the links to findings.").
		DefaultValue(dashboard.StringOrMap{String: new("http://localhost:10073")}))
	for _, v := range b.variables {
		builder.WithVariable(v)
	}
	var id uint32
	for _, r := range b.rows {
		id++
		builder.WithRow(dashboard.NewRowBuilder(r.title).Id(id))
		for _, p := range r.panels {
			id++
			builder.WithPanel(p(id))
		}
	}
	built, err := builder.Build()
	if err != nil {
		return nil, err
	}
	built.Links[0].Placement = nil // the SDK's default hides the links in a menu
	// The SDK leaves id out. A null one asks Grafana for a new dashboard.
	text, err := json.MarshalIndent(struct {
		ID *int `json:"id"`
		dashboard.Dashboard
	}{Dashboard: built}, "", "  ")
	return append(text, '\n'), err
}

// variable offers the values of the label with the same name. It is always multi-valued,
// because only then does Grafana escape a value for use after =~.
func variable(name, label, series string) *dashboard.QueryVariableBuilder {
	query := "label_values(" + series + ", " + name + ")"
	return dashboard.NewQueryVariableBuilder(name).Label(label).Datasource(datasource).Multi(true).
		Query(dashboard.StringOrMap{String: &query}).Definition(query).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Sort(dashboard.VariableSortAlphabeticalCaseInsensitiveAsc)
}

func orAll(v *dashboard.QueryVariableBuilder) *dashboard.QueryVariableBuilder {
	return v.IncludeAll(true).Current(dashboard.VariableOption{
		Text:  dashboard.StringOrArrayOfString{ArrayOfString: []string{"All"}},
		Value: dashboard.StringOrArrayOfString{ArrayOfString: []string{"$__all"}},
	})
}
