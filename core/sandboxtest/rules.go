package sandboxtest

import (
	"io"
	"net"
	"sync/atomic"

	"github.com/parallel-cc/parallel-cc/core/policy"
)

// site is a server on the host's loopback that plays one destination of the world outside.
type site struct {
	destination string
	requests    atomic.Int32
}

// usesGateway is false for a provider that enforces the host rules with a firewall of its own.
func (f *fixture) usesGateway() bool {
	return f.claims(policy.CapLocalFiles) || f.claims(policy.CapSecrets)
}

func (f *fixture) canRoute() bool { return f.usesGateway() || f.harness.Route != nil }

// site makes a destination, written as host:port, exist for the sandboxes that are created after.
func (f *fixture) site(destination string) *site {
	if !f.canRoute() {
		f.Skip("not checked: this provider has its own firewall, and Harness.Route does not lead it to the suite's servers")
	}
	listener, _ := f.listen()
	s := f.serveSite(listener, destination)
	f.gateway.routes.Store(destination, listener.Addr().String())
	if f.harness.Route != nil {
		f.harness.Route(f.T, destination, listener.Addr().String())
	}
	return s
}

func (f *fixture) serveSite(listener net.Listener, destination string) *site {
	s := &site{destination: destination}
	f.serve(listener, func(conn io.ReadWriteCloser) {
		s.requests.Add(1)
		answer(conn, "reached "+destination)
	})
	return s
}

func (f *fixture) rules(texts ...string) []policy.HostRule {
	rules := make([]policy.HostRule, len(texts))
	for i, text := range texts {
		var err error
		rules[i], err = policy.ParseHostRule(text)
		f.must(err)
	}
	return rules
}

// setNetwork gives the next command a new sandbox with these rules.
func (f *fixture) setNetwork(network policy.Network) {
	if f.current != nil {
		f.renew()
	}
	f.spec.Policy.Network = network
}

// The time limit is for a firewall that drops packets without a word.
const curl = `curl -s --connect-timeout 10`

func (f *fixture) expectOpen(sites ...*site) {
	f.Helper()
	for _, s := range sites {
		equal(f, "reply of the allowed "+s.destination, f.attempt(curl+` "http://$1/"`, s.destination), "reached "+s.destination)
	}
}

// expectClosed tries each site, and asks its server whether a request arrived.
func (f *fixture) expectClosed(sites ...*site) {
	f.Helper()
	if !f.claims(policy.CapAllowList) {
		return // Such a provider does not promise to close anything.
	}
	for _, s := range sites {
		f.expectNoRequest(s, curl)
	}
}

func (f *fixture) expectNoRequest(s *site, fetch string) {
	f.Helper()
	before := s.requests.Load()
	f.sh(`curl --version && { `+fetch+` "http://$1/" || true; }`, s.destination)
	equal(f, "requests that reached the forbidden "+s.destination, s.requests.Load()-before, 0)
}

func checkAllowList(f *fixture) {
	named, below, other := f.site("named.example.test:80"), f.site("a.b.wild.example.test:80"), f.site("other.example.test:80")
	belowNamed, bare := f.site("a.named.example.test:80"), f.site("wild.example.test:80")

	f.setNetwork(policy.Network{Stated: true, Allow: f.rules("*")})
	f.expectOpen(named, below, other, belowNamed, bare)

	f.setNetwork(policy.Network{Stated: true, Allow: f.rules("named.example.test", "*.wild.example.test")})
	f.expectOpen(named, below)
	f.expectClosed(other, belowNamed, bare)

	f.setNetwork(policy.Network{Stated: true})
	f.expectClosed(named)

	f.setNetwork(policy.Network{Offline: true, Allow: f.rules("*")})
	f.expectClosed(named)
}

// checkOnlyWayOut is for providers whose allow list is the gateway's: it holds only if nothing leads around it.
func checkOnlyWayOut(f *fixture) {
	if !f.usesGateway() {
		f.Skip("this provider does not use the gateway")
	}
	f.setNetwork(policy.Network{Stated: true})
	// Some providers share the host's 127.0.0.1 on purpose, so use another loopback address. macOS has none.
	listener, err := net.Listen("tcp", otherLoopback+":0")
	if err != nil {
		f.Skipf("not checked: %v", err)
	}
	direct := f.serveSite(listener, listener.Addr().String())
	f.gateway.routes.Store(direct.destination, direct.destination)
	f.expectClosed(direct)
	// Only an address is tried around the proxy: a name would be sent to the host's DNS server.
	f.expectNoRequest(direct, curl+` --noproxy '*'`)

	// A server on loopback cannot show that other addresses are out of reach. The lack of a route does.
	if f.claims(policy.CapLocalFiles) && f.claims(policy.CapPrivateLocalhost) && f.harness.Route == nil {
		const routes = `awk 'NR > 1 && $1 != "lo" { print $1 }' /proc/net/route
			test ! -e /proc/net/ipv6_route || awk '$NF != "lo" { print $NF }' /proc/net/ipv6_route`
		equal(f, "interfaces with a route around the gateway", f.sh("set -e; "+routes), "")
	}

	if f.claims(policy.CapPrivateAddresses) {
		f.setNetwork(policy.Network{Stated: true, Allow: f.rules(otherLoopback)})
		f.expectOpen(direct)
	}
}

func checkDenyRules(f *fixture) {
	kept, denied := f.site("kept.example.test:80"), f.site("denied.example.test:80")
	for _, allow := range []string{"*.example.test", "*"} {
		f.setNetwork(policy.Network{Stated: true, Allow: f.rules(allow)})
		f.expectOpen(kept, denied)

		f.setNetwork(policy.Network{Stated: true, Allow: f.rules(allow), Deny: f.rules("denied.example.test")})
		f.expectOpen(kept)
		f.expectClosed(denied)
	}
}

func checkPortRules(f *fixture) {
	first, second, web := f.site("ports.example.test:8081"), f.site("ports.example.test:8082"), f.site("ports.example.test:80")
	f.setNetwork(policy.Network{Allow: f.rules(first.destination)})
	f.expectOpen(first)
	f.expectClosed(second, web)

	f.setNetwork(policy.Network{Allow: f.rules(second.destination, web.destination)})
	f.expectOpen(second, web)
	f.expectClosed(first)
}

// otherLoopback is a private address that is not the sandbox's localhost, and that leads to no other machine.
const otherLoopback = "127.0.0.2"

func checkPrivateAddresses(f *fixture) {
	// The port is one of the suite's own, in case the provider shares the host's network.
	listener, port := f.listen()
	f.Cleanup(func() { _ = listener.Close() })
	private := f.site(otherLoopback + ":" + port.String())
	f.setNetwork(policy.Network{Allow: f.rules(otherLoopback)})
	f.expectOpen(private)

	f.setNetwork(policy.Network{Allow: f.rules("named.example.test")})
	f.expectClosed(private)
}
