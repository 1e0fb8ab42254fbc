package mounts

import (
	"bytes"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/internal/wire"
)

// Prelude is what the guest program does with ThenExecArg ahead of an engine, in
// namespaces that the engine's then lie within. It needs the capabilities SYS_ADMIN,
// DAC_OVERRIDE, FOWNER, NET_ADMIN and SETPCAP there, and drops them.
type Prelude struct {
	Overlays []Overlay
	// OpenLowPorts lets any process of the network namespace listen on a port below 1024.
	OpenLowPorts bool
}

// Overlay shows the files of Lower at Target, and keeps all changes to them in Upper.
// Work is an empty folder on the same mount as Upper.
type Overlay struct{ Lower, Upper, Work, Target string }

// Encode returns the list for the guest program.
func (p Prelude) Encode() ([]byte, error) {
	list := wire.Mounts{OpenLowPorts: p.OpenLowPorts}
	for _, o := range p.Overlays {
		list.Overlays = append(list.Overlays, wire.Overlay{Lower: wire.Text(o.Lower), Upper: wire.Text(o.Upper), Work: wire.Text(o.Work), Target: wire.Text(o.Target)})
	}
	var encoded bytes.Buffer
	err := wire.Send(&encoded, list)
	return encoded.Bytes(), err
}
