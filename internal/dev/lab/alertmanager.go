package lab

import (
	"encoding/json"
	"net/http"
	"os/exec"
	"testing"
)

// Alertmanager is a real Alertmanager on loopback.
type Alertmanager struct{ *Program }

// NeedAlertmanager is Need for Alertmanager, which Debian installs under another name.
func NeedAlertmanager(t testing.TB) string {
	t.Helper()
	if path, err := exec.LookPath("prometheus-alertmanager"); err == nil {
		return path
	}
	return Need(t, "alertmanager")
}

// StartAlertmanager starts the Alertmanager on the PATH, without peers, until the test ends.
func StartAlertmanager(t testing.TB, configFile string) Alertmanager {
	t.Helper()
	return Alertmanager{StartProgram(t, NeedAlertmanager(t), "--config.file="+configFile, "--storage.path="+t.TempDir(),
		"--web.listen-address=127.0.0.1:0", "--cluster.listen-address=")}
}

// Inhibited returns the names of the firing alerts that another alert mutes.
func (a Alertmanager) Inhibited(t testing.TB) map[string]bool {
	t.Helper()
	resp, err := http.Get("http://" + a.Addr + "/api/v2/alerts?active=false&silenced=false&unprocessed=false")
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	var alerts []struct{ Labels struct{ Alertname string } }
	if err := json.NewDecoder(resp.Body).Decode(&alerts); err != nil {
		t.Fatal(err)
	}
	names := map[string]bool{}
	for _, alert := range alerts {
		names[alert.Labels.Alertname] = true
	}
	return names
}
