package main

import (
	"fmt"
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
	"github.com/grafana/grafana-foundation-sdk/go/units"
)

// Panel widths, on Grafana's grid of 24.
const (
	full    = 24
	half    = 12
	third   = 8
	quarter = 6
)

// longestScrape is each query's least step. Grafana sizes $__rate_interval by it, and would otherwise assume
// scrapes every 15 s: at Prometheus's default of 1m, a rate would then have one sample, and be empty.
const longestScrape = "1m"

// asText keeps Grafana from reading a name as a number, which would show the group 007 as 7.
const asText = "string"

var datasource = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}

// panel builds a panel, given its id in the dashboard.
type panel func(id uint32) cog.Builder[dashboard.Panel]

func target(i int, expr string) *prometheus.DataqueryBuilder {
	return prometheus.NewDataqueryBuilder().RefId(refID(i)).Datasource(datasource).Expr(expr)
}

func refID(i int) string { return string(rune('A' + i)) }

// counter shows a number of findings: green at 0, coloured above, and grey when unknown or missing.
func counter(title, description, color, expr string) panel {
	return func(id uint32) cog.Builder[dashboard.Panel] {
		return stat.NewPanelBuilder().Id(id).Title(title).Description(description).Span(quarter).Height(4).
			Datasource(datasource).WithTarget(target(0, expr).Instant()).Unit(units.Short).NoValue("No data").
			ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})).
			ColorMode(common.BigValueColorModeBackground).GraphMode(common.BigValueGraphModeNone).
			Thresholds(dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).Steps([]dashboard.Threshold{
				{Color: "#6e6e6e"}, {Value: new(0.0), Color: "green"}, {Value: new(1.0), Color: color},
			})).
			Mappings([]dashboard.ValueMapping{{ValueMap: &dashboard.ValueMap{
				Type:    dashboard.MappingTypeValueToText,
				Options: map[string]dashboard.ValueMappingResult{"-1": {Text: new("Unknown")}},
			}}})
	}
}

type line struct{ expr, legend string }

func graph(title, description, unit string, width uint32, lines ...line) panel {
	return func(id uint32) cog.Builder[dashboard.Panel] {
		p := timeseries.NewPanelBuilder().Id(id).Title(title).Description(description).Span(width).Height(8).
			Datasource(datasource).Unit(unit).ShowPoints(common.VisibilityModeNever).
			Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending)).
			Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).
				DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom))
		for i, l := range lines {
			p.WithTarget(target(i, l.expr).Range().Interval(longestScrape).LegendFormat(l.legend))
		}
		return p
	}
}

// column is one query of a table. Its labels become columns too.
type column struct{ title, unit, expr string }

// listing is a table with one row for each subject.
type listing struct {
	title, description string
	width              uint32
	of                 subject
	sharedBy           string   // labels of which no one value may fill the table
	columns            []column // the first one picks and sorts the rows
	links              []cog.Builder[dashboard.DashboardLink]
}

// organize holds the options of Grafana's transformation of that name.
type organize struct {
	Exclude map[string]bool   `json:"excludeByName"`
	Index   map[string]int    `json:"indexByName"`
	Rename  map[string]string `json:"renameByName"`
}

func (l listing) panel(id uint32) cog.Builder[dashboard.Panel] {
	p := table.NewPanelBuilder().Id(id).Title(l.title).Description(l.description).Span(l.width).Height(7).
		Datasource(datasource).Unit(asText).Filterable(true).
		SortBy([]cog.Builder[common.TableSortByFieldState]{
			common.NewTableSortByFieldStateBuilder().DisplayName(l.columns[0].title).Desc(true),
		})
	// Grafana adds the query's letter to "Value" only when several queries answer.
	layout := organize{map[string]bool{"Time": true}, map[string]int{}, map[string]string{"Value": l.columns[0].title}}
	for i, label := range strings.Split(l.of.key(), ", ") {
		layout.Index[label] = i
	}
	rows := l.columns[0].expr
	if l.sharedBy != "" {
		rows = fmt.Sprintf("topk by (%s) (%d, %s)", l.sharedBy, maxShare, rows)
	}
	rows = fmt.Sprintf("topk(%d, %s)", maxRows, rows)
	for i, c := range l.columns {
		expr := rows
		if i > 0 {
			expr = l.of.only(c.expr, rows)
		}
		p.WithTarget(target(i, expr).Instant().Interval(longestScrape).Format(prometheus.PromQueryFormatTable))
		p.OverrideByName(c.title, []dashboard.DynamicConfigValue{{Id: "unit", Value: c.unit}})
		layout.Rename["Value #"+refID(i)] = c.title
	}
	if len(l.links) > 0 {
		p.DataLinks(l.links)
	}
	return p.WithTransformation(dashboard.DataTransformerConfig{Id: "merge", Options: struct{}{}}).
		WithTransformation(dashboard.DataTransformerConfig{Id: "organize", Options: layout})
}

func links(all ...cog.Builder[dashboard.DashboardLink]) []cog.Builder[dashboard.DashboardLink] {
	return all
}

// linkToFinding opens a row's finding on the status page. Grafana leaves a label empty if the row lacks it.
func linkToFinding(alert string, of subject) *dashboard.DashboardLinkBuilder {
	var query []string
	for label := range strings.SplitSeq(of.key(), ", ") {
		query = append(query, fmt.Sprintf("%[1]s=${__data.fields.%[1]s:percentencode}", label))
	}
	return dashboard.NewDashboardLinkBuilder("Open the finding").Type(dashboard.DashboardLinkTypeLink).TargetBlank(true).
		Url("${status_page:raw}/findings/" + alert + "?" + strings.Join(query, "&"))
}

// linkTo opens a dashboard, with broker_cluster and the given variables set from the row's labels.
func linkTo(title, uid string, variables ...string) *dashboard.DashboardLinkBuilder {
	url := "/d/" + uid + "?${__url_time_range}&${datasource:queryparam}&${job:queryparam}"
	for _, name := range append([]string{"broker_cluster"}, variables...) {
		url += fmt.Sprintf("&var-%[1]s=${__data.fields.%[1]s:percentencode}", name)
	}
	return dashboard.NewDashboardLinkBuilder(title).Type(dashboard.DashboardLinkTypeLink).Url(url)
}
