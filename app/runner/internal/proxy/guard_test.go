package proxy

import (
	"context"
	"errors"
	"net/netip"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/core/policy"
)

// The world's resolver and dialer stand in for the network: no address here is ever contacted.
func TestGuardedAddressNeedsARuleOfItsOwn(t *testing.T) {
	for addr, kind := range map[string]string{
		"127.0.0.1": "loopback", "127.8.9.1": "loopback", "::1": "loopback", "::ffff:127.0.0.1": "loopback",
		"64:ff9b::7f00:1": "loopback", "2002:7f00:1::": "loopback", "::7f00:1": "loopback",
		"0.0.0.0": "unspecified", "::": "unspecified", "0.1.2.3": "unspecified",
		"169.254.1.1": "link-local", "fe80::1": "link-local", "224.0.0.1": "multicast",
		"169.254.169.254": "metadata", "::ffff:169.254.169.254": "metadata", "64:ff9b::a9fe:a9fe": "metadata",
		"fd00:ec2::254": "metadata", "100.100.100.200": "metadata", "168.63.129.16": "metadata",
		"192.0.2.7": "own", "64:ff9b:1::c000:207": "own",
	} {
		t.Run(addr, func(t *testing.T) {
			is := is.New(t)
			w := newWorld(t)
			at := policy.HostOf(netip.MustParseAddr(addr)).WithPort(80)
			w.point("name.test", addr)
			w.serveRaw(at, echo)

			g := w.start(w.allowing("*", "*:80", "name.test"))
			assertContains(t, g.status("name.test:80"), "403", "resolves to", kind)
			assertContains(t, g.status(at), "403", kind)
			assertContains(t, fetch(t, g.client("http"), "http://name.test/"), "blocked", kind)
			assertContains(t, fetch(t, g.client("socks5"), "http://name.test/"), "not allowed")
			_, dials := w.traffic()
			is.Equal(dials, "")

			w.start(w.allowing("name.test", at)).connect("name.test:80").send("hi").expect("hi")
		})
	}
}

func TestWhatListsTheLoopback(t *testing.T) {
	is := is.New(t)
	w := newWorld(t)
	w.point("app.test", "127.0.0.1")
	w.serveRaw("127.0.0.1:3000", echo)

	g := w.start(w.allowing("app.test", "127.0.0.1:3001", "localhost:3001"))
	assertContains(t, g.status("app.test:3000"), "403")
	is.Equal(g.Denied()[0].Flag, "--host-port 3000")

	opts := w.allowing("app.test")
	opts.Network.HostPorts = []policy.Port{3000}
	w.start(opts).connect("app.test:3000")
	w.start(w.allowing("localhost:3000")).connect("localhost:3000")
}

func TestOnlyCheckedAddressesAreDialled(t *testing.T) {
	is := is.New(t)
	w := newWorld(t)
	w.point("mixed.test", "127.0.0.1", "fe80::1%eth0", "203.0.113.66", "10.1.2.3")
	w.serveRaw("10.1.2.3:443", echo)
	opts := w.allowing("mixed.test")
	opts.Network.Deny = rules(t, "203.0.113.66")

	w.start(opts).connect("mixed.test:443")

	lookups, dials := w.traffic()
	is.Equal(lookups, "mixed.test")
	is.Equal(dials, "10.1.2.3:443")
}

func TestDenyRulesApplyToResolvedAddresses(t *testing.T) {
	for addr, deny := range map[string]string{
		"203.0.113.66": "203.0.113.66", "64:ff9b::cb00:7142": "203.0.113.66", "::1": "localhost", "0.0.0.0": "127.0.0.1",
	} {
		w := newWorld(t)
		w.point("name.test", addr)
		w.serveRaw("name.test:443", echo)
		opts := w.allowing("name.test", addr)
		w.start(opts).connect("name.test:443")

		opts.Network.Deny = rules(t, deny)
		g := w.start(opts)
		assertContains(t, g.status("name.test:443"), "403", "denied by the rule "+deny)
		is.New(t).Equal(g.Denied()[0].Flag, "")
	}
}

func TestGuardFailsClosed(t *testing.T) {
	w := newWorld(t)
	w.serveRaw("a.test:443", echo)
	opts := w.allowing("*")
	opts.OwnAddrs = func() ([]netip.Addr, error) { return nil, errors.New("no interfaces") }
	assertContains(t, w.start(opts).status("a.test:443"), "502", "own addresses")
}

func TestTheCallbackDecidesOnlyWhatNoRuleCovers(t *testing.T) {
	is := is.New(t)
	w := newWorld(t)
	for _, name := range []string{"listed.test", "yes.test", "no.test", "denied.test"} {
		w.point(name, "203.0.113.5")
	}
	w.point("inner.test", "127.0.0.1")
	w.serveRaw("203.0.113.5:443", echo)
	w.serveRaw("127.0.0.1:443", echo)
	opts, asked := w.allowing("listed.test"), make(chan policy.Host, 20)
	opts.Network.Deny = rules(t, "denied.test")
	opts.Ask = func(_ context.Context, host policy.Host, _ policy.Port) bool {
		asked <- host
		return host != "no.test"
	}
	g := w.start(opts)
	for range 2 {
		g.connect("listed.test:443").send("hi").expect("hi")
		g.connect("yes.test:443").send("hi").expect("hi")
		assertContains(t, g.status("no.test:443"), "403", "not on the allow list")
		assertContains(t, g.status("denied.test:443"), "403", "denied by the rule")
		assertContains(t, g.status("inner.test:443"), "403", "loopback")
	}
	g.connect("127.0.0.1:443").send("hi").expect("hi") // an address that is itself approved
	is.Equal([]policy.Host{<-asked, <-asked, <-asked, <-asked}, []policy.Host{"yes.test", "no.test", "inner.test", "127.0.0.1"})

	opts.Network.Offline = true
	assertContains(t, w.start(opts).status("yes.test:443"), "403", "offline")
	is.Equal(len(asked), 0)
}
