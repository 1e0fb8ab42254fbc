package proxy

import (
	"bytes"
	"path/filepath"
	"slices"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/proxy/internal/certs"
)

func TestBundlesHoldEachCertificateOnceAndNothingElse(t *testing.T) {
	is := is.New(t)
	w := newWorld(t)
	inFile, inDir := newWorld(t).ca.PEM(), newWorld(t).ca.PEM()
	const key = "-----BEGIN PRIVATE KEY-----\nbWFkZS11cA==\n-----END PRIVATE KEY-----\n"
	mixed := slices.Concat([]byte("# note\n-----BEGIN CERTIFICATE-----\nY3V0\n"+key), inFile, []byte(key), inFile)
	w.env["SSL_CERT_FILE"] = writeFile(t, t.TempDir(), "mixed.pem", mixed)
	w.env["CURL_CA_BUNDLE"] = w.env["SSL_CERT_FILE"]
	w.env["PIP_CERT"] = filepath.Join(t.TempDir(), "missing")
	w.env["SSL_CERT_DIR"] = filepath.Dir(writeFile(t, t.TempDir(), "0a1b2c3d.0", inDir))
	g := w.start(w.masking("api.test"))

	host := certs.HostTrust(g.getenv)
	for _, cert := range [][]byte{w.ca.PEM(), inFile, inDir} {
		is.Equal(bytes.Count(host, cert), 1)
	}
	for _, stray := range []string{"PRIVATE", "bWFkZS11cA", "\nY3V0\n", "# note"} {
		is.True(!bytes.Contains(host, []byte(stray)))
	}
	is.True(bytes.Count(host, []byte("BEGIN")) > 3) // the system's roots
	is.Equal(g.Trust(), slices.Concat(host, g.authority.PEM()))
}
