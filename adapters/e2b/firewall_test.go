package e2b

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/standin"
	"github.com/parallel-cc/parallel-cc/core/policy"
)

func TestFirewall(t *testing.T) {
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Host+" ") }))
	t.Cleanup(origin.Close)
	routes := map[string]string{}
	for _, name := range []string{"a.test", "x.y.a.test", "b.test"} {
		routes[name] = origin.Listener.Addr().String()
	}

	for name, c := range map[string]struct {
		allow   []string
		offline bool
		sent    []string
		reached string
	}{
		"empty":      {},
		"offline":    {allow: []string{"*"}, offline: true},
		"everything": {allow: []string{"a.test", "*"}, reached: "a.test x.y.a.test b.test "},
		"domain":     {allow: []string{"a.test:80", "A.test:443"}, sent: []string{"a.test"}, reached: "a.test "},
		"subdomains": {allow: []string{"*.a.test"}, sent: []string{"*.a.test"}, reached: "x.y.a.test "},
		"address":    {allow: []string{"203.0.113.7"}, sent: []string{"203.0.113.7"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, standin.Options{Routes: routes})
			f.spec.Policy.Network.Offline = c.offline
			for _, text := range c.allow {
				rule, err := policy.ParseHostRule(text)
				f.NoErr(err)
				f.spec.Policy.Network.Allow = append(f.spec.Policy.Network.Allow, rule)
			}
			_, lacks := f.provider.Capabilities().Lacks(f.spec.Policy.Needs("/work"))
			f.True(!lacks)

			f.Equal(f.create().sh(`curl -s http://a.test/ http://x.y.a.test/ http://b.test/; echo ran`), c.reached+"ran\n")
			network := f.server.VMs()[0].Network
			f.Equal(network.Allow, c.sent)
			f.Equal(network.Public, new(false))
		})
	}
}
