package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/findings"
)

// announce prints each staged incident once the exporter has found it, so that the demo says only what was really found.
func announce(ctx context.Context, page string, out io.Writer) error {
	awaited := map[findings.Subject]findings.Severity{
		{Group: "billing", Topic: "orders"}:      findings.Critical,
		{Group: "refunds", Topic: "returns"}:     findings.Critical,
		{Group: "accounting", Topic: "invoices"}: findings.Critical,
		{Group: "warehouse", Topic: "clicks"}:    findings.Info,
		{Group: "connect-search"}:                findings.Critical,
		{Topic: "signups"}:                       findings.Warning,
		{Topic: "payments.DLT"}:                  findings.Critical,
	}
	return follow(ctx, page, func(now summary) bool {
		for _, f := range now.Findings {
			if subject := (findings.Subject{Group: f.Group, Topic: f.Topic}); awaited[subject] == f.Severity {
				delete(awaited, subject)
				fmt.Fprintf(out, "%s: %s (%s)\n  %s\n", f.Severity, f.Title, f.Where(), f.Evidence)
			}
		}
		return len(awaited) == 0
	})
}

// announceEnd waits until the exporter has seen a group's page end.
func announceEnd(ctx context.Context, page, group string, out io.Writer) error {
	return follow(ctx, page, func(now summary) bool {
		i := slices.IndexFunc(now.Ended, func(f findings.Finding) bool { return f.Group == group && f.Severity == findings.Critical })
		if i >= 0 {
			fmt.Fprintf(out, "ended: %s (%s)\n  %s\n", now.Ended[i].Title, now.Ended[i].Where(), now.Ended[i].Ending)
		}
		return i >= 0
	})
}

type summary struct{ Findings, Ended []findings.Finding }

// follow reads the status page's JSON until done returns true.
func follow(ctx context.Context, page string, done func(summary) bool) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(250 * time.Millisecond):
		}
		if now, err := fetchSummary(ctx, page); err != nil || done(now) {
			return err
		}
	}
}

func fetchSummary(ctx context.Context, page string) (now summary, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, page+"/api/v1/findings", nil)
	if err != nil {
		return now, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return now, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&now)
	return now, err
}
