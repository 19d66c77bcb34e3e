package lab

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// RoutingKey is the secret with which an OnCall's Alertmanager calls PagerDuty.
const RoutingKey = "key-from-a-file"

// OnCall is a real Alertmanager, and stand-ins for the services that it notifies.
type OnCall struct {
	Alertmanager Alertmanager
	PagerDuty    *Inbox[Page]
	Slack        *Inbox[SlackMessage]
}

// StartOnCall runs Alertmanager on the text of alerts/alertmanager.yml, with its secrets and addresses filled in.
func StartOnCall(t testing.TB, routing string) OnCall {
	t.Helper()
	c, dir := OnCall{PagerDuty: NewInbox[Page](t), Slack: NewInbox[SlackMessage](t)}, t.TempDir()
	for name, text := range map[string]string{
		"pagerduty-routing-key": RoutingKey,
		"slack-webhook-url":     c.Slack.URL,
		"alertmanager.yml":      strings.ReplaceAll(routing, "/etc/alertmanager/secrets/poisonwatch", dir) + "global: {pagerduty_url: '" + c.PagerDuty.URL + "'}\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	c.Alertmanager = StartAlertmanager(t, filepath.Join(dir, "alertmanager.yml"))
	return c
}
