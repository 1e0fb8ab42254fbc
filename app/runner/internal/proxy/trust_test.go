package proxy

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/core/testkit"
)

func TestBundlesHoldEachCertificateOnceAndNothingElse(t *testing.T) {
	is := is.New(t)
	w := newWorld(t)
	inFile, inDir := newWorld(t).ca.pem(), newWorld(t).ca.pem()
	const key = "-----BEGIN PRIVATE KEY-----\nbWFkZS11cA==\n-----END PRIVATE KEY-----\n"
	mixed := slices.Concat([]byte("# note\n-----BEGIN CERTIFICATE-----\nY3V0\n"+key), inFile, []byte(key), inFile)
	w.env["SSL_CERT_FILE"] = writeFile(t, t.TempDir(), "mixed.pem", mixed)
	w.env["CURL_CA_BUNDLE"] = w.env["SSL_CERT_FILE"]
	w.env["PIP_CERT"] = filepath.Join(t.TempDir(), "missing")
	w.env["SSL_CERT_DIR"] = filepath.Dir(writeFile(t, t.TempDir(), "0a1b2c3d.0", inDir))
	g := w.start(w.masking("api.test"))

	host := HostTrust(g.getenv)
	for _, cert := range [][]byte{w.ca.pem(), inFile, inDir} {
		is.Equal(bytes.Count(host, cert), 1)
	}
	for _, stray := range []string{"PRIVATE", "bWFkZS11cA", "\nY3V0\n", "# note"} {
		is.True(!bytes.Contains(host, []byte(stray)))
	}
	is.True(bytes.Count(host, []byte("BEGIN")) > 3) // the system's roots
	is.Equal(g.TrustBundle(), slices.Concat(host, g.authority.pem()))
}

func TestHostTrustIsNilWithoutNamedAuthorities(t *testing.T) {
	is := is.New(t)
	is.True(HostTrust(func(string) string { return "" }) == nil)
	is.True(HostTrust(func(string) string { return os.DevNull }) == nil)
}

// systemVariables points every variable at the system's own store, as managed machines do.
func systemVariables(name string) string {
	if name == "SSL_CERT_DIR" {
		return filepath.Dir(systemBundlePath())
	}
	return systemBundlePath()
}

func TestSystemFolderStandsForTheSystemBundle(t *testing.T) {
	if systemBundlePath() == "" {
		if runtime.GOOS == "linux" {
			testkit.Missing(t, "the system's CA bundle, from ca-certificates,")
		}
		t.Skip("this system keeps its roots in no file")
	}
	var want bundle
	want.seen = map[string]bool{}
	want.addSystemRoots()
	got := HostTrust(func(name string) string { return map[string]string{"SSL_CERT_DIR": systemVariables(name)}[name] })
	is.New(t).True(len(want.pem) > 0 && bytes.HasPrefix(got, want.pem))
}
