//go:build unix

package guest

import (
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/parallel-cc/parallel-cc/adapters/internal/wire"
)

func loopbacks(port uint16) (v4, v6 *net.TCPAddr) {
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port)),
		net.TCPAddrFromAddrPort(netip.AddrPortFrom(netip.IPv6Loopback(), port))
}

// listen opens the host ports and the proxy's, before any command can need them.
func (g *guest) listen(hostPorts []uint16) (proxyPort uint16, err error) {
	for _, port := range hostPorts {
		h := wire.Header{Kind: wire.KindHostPort, ID: uint32(port)}
		v4, v6 := loopbacks(port)
		if _, err := g.handOut(h, "tcp4", v4); err != nil {
			return 0, fmt.Errorf("cannot open port %d inside: %w", port, err)
		}
		// Not every sandbox has IPv6.
		_, _ = g.handOut(h, "tcp6", v6)
	}
	v4, _ := loopbacks(0)
	return g.handOut(wire.Header{Kind: wire.KindProxy}, "tcp4", v4)
}

func (g *guest) handOut(h wire.Header, network string, addr *net.TCPAddr) (uint16, error) {
	listener, err := net.ListenTCP(network, addr)
	if err != nil {
		return 0, err
	}
	go func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				// The listener is never closed, so descriptors have run out for now.
				time.Sleep(50 * time.Millisecond)
				continue
			}
			go g.link.Hand(h, conn)
		}
	}()
	return netip.MustParseAddrPort(listener.Addr().String()).Port(), nil
}

func publish(stream wire.Conn, port uint16) {
	v4, v6 := loopbacks(port)
	conn, err := net.DialTCP("tcp4", nil, v4)
	if err != nil {
		conn, err = net.DialTCP("tcp6", nil, v6)
	}
	if err != nil {
		_ = stream.Close()
		return
	}
	wire.Relay(stream, conn)
}
