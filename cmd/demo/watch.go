package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/poisonwatch/poisonwatch/internal/findings"
)

// announce prints each staged incident once the exporter has found it, so that the demo says only what was really found.
func announce(ctx context.Context, page string, out io.Writer) error {
	awaited := map[findings.Subject]findings.Severity{
		{Group: "billing", Topic: "orders"}:      findings.Critical,
		{Group: "accounting", Topic: "invoices"}: findings.Critical,
		{Group: "warehouse", Topic: "clicks"}:    findings.Info,
		{Topic: "payments.DLT"}:                  findings.Critical,
	}
	for len(awaited) > 0 {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(250 * time.Millisecond):
		}
		found, err := fetchFindings(ctx, page)
		if err != nil {
			return err
		}
		for _, f := range found {
			if subject := (findings.Subject{Group: f.Group, Topic: f.Topic}); awaited[subject] == f.Severity {
				delete(awaited, subject)
				fmt.Fprintf(out, "%s: %s (%s)\n  %s\n", f.Severity, f.Title, f.Where(), f.Evidence)
			}
		}
	}
	return nil
}

func fetchFindings(ctx context.Context, page string) ([]findings.Finding, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, page+"/api/v1/findings", nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var summary struct{ Findings []findings.Finding }
	err = json.NewDecoder(response.Body).Decode(&summary)
	return summary.Findings, err
}
