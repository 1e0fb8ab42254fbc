package policy

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/parallel-cc/parallel-cc/core/advice"
)

// Port is a TCP port. In a rule, zero stands for every port.
type Port uint16

// ParsePort reads a port from 1 to 65535.
func ParsePort(text string) (Port, error) {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	if err != nil || n == 0 {
		return 0, advice.New(fmt.Sprintf("%q is not a port", text), "Use a number from 1 to 65535.")
	}
	return Port(n), nil
}

func (p Port) String() string { return strconv.Itoa(int(p)) }

func (p Port) isWeb() bool { return p == 80 || p == 443 }

// Host is a DNS name or an IP address in its one canonical spelling, so that
// two spellings of a host can never get two verdicts.
type Host string

const (
	maxNameLength  = 253
	maxLabelLength = 63
)

// ParseHost returns the canonical form of a name or address.
func ParseHost(text string) (Host, error) {
	name := text
	if len(name) > 2 && name[0] == '[' && name[len(name)-1] == ']' {
		name = name[1 : len(name)-1]
	}
	if addr, err := netip.ParseAddr(name); err == nil && addr.Zone() == "" {
		return HostOf(addr), nil
	}
	name = strings.TrimSuffix(text, ".")
	if fault := nameFault(name); fault != "" {
		return "", advice.New(fmt.Sprintf("%q is not a host: %s", text, fault), ruleForms)
	}
	return Host(strings.ToLower(name)), nil
}

// HostOf returns the host that addr spells.
func HostOf(addr netip.Addr) Host { return Host(addr.Unmap().WithZone("").String()) }

func nameFault(name string) string {
	if len(name) > maxNameLength {
		return "it is too long"
	}
	labels := strings.Split(name, ".")
	for _, label := range labels {
		if label == "" || len(label) > maxLabelLength {
			return "a part of it is empty or too long"
		}
		for _, r := range label {
			switch {
			case r > '~':
				return "write an international name in its xn-- form"
			case !isNameRune(r):
				return fmt.Sprintf("it contains %q", r)
			}
		}
	}
	// Resolvers read "127.1" and "0x7f000001" as addresses.
	last := strings.ToLower(labels[len(labels)-1])
	if strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x") {
		return "it is neither a name nor a full IP address"
	}
	return ""
}

func isNameRune(r rune) bool {
	return r == '-' || r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}

// Addr returns the host's address, if it is one rather than a name.
func (h Host) Addr() (netip.Addr, bool) {
	addr, err := netip.ParseAddr(string(h))
	return addr, err == nil
}

// IsLocalhost reports whether h is one of the usual names of the loopback interface.
func (h Host) IsLocalhost() bool { return h == "localhost" || h == "127.0.0.1" || h == "::1" }

// IsPrivate reports whether h can be told, without resolving it, to be out of
// the public internet's reach.
func (h Host) IsPrivate() bool {
	addr, ok := h.Addr()
	if !ok {
		return h == "localhost" || strings.HasSuffix(string(h), ".localhost")
	}
	return !addr.IsGlobalUnicast() || addr.IsPrivate() || netip.MustParsePrefix("100.64.0.0/10").Contains(addr)
}

// WithPort returns "host:port", with brackets around an IPv6 address.
func (h Host) WithPort(port Port) string { return net.JoinHostPort(string(h), port.String()) }
