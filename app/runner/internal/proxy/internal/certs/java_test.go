package certs

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/core/testkit"
)

func TestTheKeyStoreKeepsWhatTheJDKTrusts(t *testing.T) {
	testkit.Require(t, "keytool")
	is, dir := is.New(t), t.TempDir()
	keytool := func(args ...string) string {
		cmd := exec.Command("keytool", append(args, "-storepass", "changeit", "-J-Dkeystore.pkcs12.certProtectionAlgorithm=NONE")...)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return strings.ReplaceAll(string(out), "\r", "")
	}
	company, err := NewAuthority()
	is.NoErr(err)
	run, err := NewAuthority()
	is.NoErr(err)
	is.NoErr(os.WriteFile(filepath.Join(dir, "company.pem"), company.PEM(), 0o600))

	for _, format := range []string{"JKS", "PKCS12"} {
		keytool("-importcert", "-noprompt", "-file", "company.pem", "-storetype", format, "-keystore", format)
		cacerts, err := os.ReadFile(filepath.Join(dir, format))
		is.NoErr(err)
		is.NoErr(os.WriteFile(filepath.Join(dir, "ours"), JavaKeyStore(run.PEM(), cacerts), 0o600))
		listed := keytool("-list", "-rfc", "-keystore", "ours")
		is.True(strings.Contains(listed, string(company.PEM())) && strings.Contains(listed, string(run.PEM())))

		for size := range cacerts {
			is.True(len(certificatesIn(cacerts[:size])) <= 1) // a file that is cut short is no trouble
		}
	}
}
