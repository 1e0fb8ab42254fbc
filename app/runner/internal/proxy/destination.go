package proxy

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strings"

	"github.com/parallel-cc/parallel-cc/core/policy"
)

// destination is where a client asks to go, in its canonical spelling.
type destination struct {
	host policy.Host
	port policy.Port
}

func (d destination) String() string { return d.host.WithPort(d.port) }

// parseDestination reads "host:port", or "host" where there is a default port.
func parseDestination(authority, defaultPort string) (destination, error) {
	name, portText, err := net.SplitHostPort(authority)
	if err != nil {
		name = authority
	}
	host, err := policy.ParseHost(name)
	if err != nil {
		return destination{}, err
	}
	port, err := policy.ParsePort(cmp.Or(portText, defaultPort))
	return destination{host: host, port: port}, err
}

// origin is a destination that is spoken to in HTTP.
type origin struct {
	destination
	secure bool
}

func parseOrigin(u *url.URL) (origin, error) {
	if u.Scheme != "http" && u.Scheme != "https" {
		return origin{}, errors.New("the address is not an http or https URL")
	}
	o := origin{secure: u.Scheme == "https"}
	var err error
	o.destination, err = parseDestination(u.Host, o.defaultPort())
	return o, err
}

func (o origin) defaultPort() string {
	if o.secure {
		return "443"
	}
	return "80"
}

func (o origin) authority() string { return strings.TrimSuffix(o.String(), ":"+o.defaultPort()) }
