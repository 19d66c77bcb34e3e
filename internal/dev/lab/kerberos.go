package lab

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// KDC is a throw-away MIT Kerberos server for the realm LAB.TEST.
type KDC struct {
	// ConfigFile is a krb5.conf that leads clients to it.
	ConfigFile string
}

const krb5Conf = `[libdefaults]
  default_realm = LAB.TEST
  udp_preference_limit = 1
[realms]
  LAB.TEST = {
    kdc = %[1]s
    kdc_listen = %[1]s
    kdc_tcp_listen = %[1]s
    database_name = %[2]s/principal
    key_stash_file = %[2]s/stash
  }
[logging]
  default = STDERR
`

// NewKDC starts a server that runs until the test ends.
func NewKDC(t testing.TB) *KDC {
	t.Helper()
	server, dir := Need(t, "krb5kdc"), t.TempDir()
	port, err := FreePort()
	if err != nil {
		t.Fatal(err)
	}
	address := net.JoinHostPort("127.0.0.1", port)
	k := &KDC{ConfigFile: filepath.Join(dir, "krb5.conf")}
	if err := os.WriteFile(k.ConfigFile, fmt.Appendf(nil, krb5Conf, address, dir), 0o600); err != nil {
		t.Fatal(err)
	}
	k.run(t, "kdb5_util", "create", "-s", "-P", "master")
	process, err := startTethered(k.env(), server, "-n")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(process.stop)
	Await(t, "the KDC", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return k
}

// Keytab creates a principal, or gives it new keys, and returns a file that holds them.
func (k *KDC) Keytab(t testing.TB, principal string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "keytab")
	k.run(t, "kadmin.local", "-p", "lab", "-q", "addprinc -randkey +requires_preauth "+principal) // with -q, one that exists is no error
	k.run(t, "kadmin.local", "-p", "lab", "ktadd", "-k", path, principal)
	return path
}

func (k *KDC) env() []string {
	return append(os.Environ(), "KRB5_CONFIG="+k.ConfigFile, "KRB5_KDC_PROFILE="+k.ConfigFile)
}

func (k *KDC) run(t testing.TB, program string, args ...string) {
	t.Helper()
	cmd := exec.Command(Need(t, program), args...)
	cmd.Env = k.env()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", program, err, out)
	}
}
