//go:build unix

package native

import (
	"os"
	"slices"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/mounts"
	"github.com/parallel-cc/parallel-cc/core/policy"
)

// The prelude is a first bubblewrap, around the one that confines. In it this program
// does what takes capabilities and what bubblewrap cannot: it mounts the overlays, which
// bubblewrap has only since 0.11, and opens the low ports of a new network namespace.

// writePrelude lists the prelude's work, if there is any.
func (m *method) writePrelude(f folder, network policy.Network) error {
	const firstOrdinaryPort = 1024
	isLow := func(port policy.Port) bool { return port < firstOrdinaryPort }
	if len(m.overlays) == 0 && !slices.ContainsFunc(slices.Concat(network.OpenHostPorts(), network.Publish), isLow) {
		return nil
	}
	list, err := mounts.Prelude{Overlays: m.overlays, OpenLowPorts: true}.Encode()
	if err != nil {
		return err
	}
	m.prelude = f.preludeList()
	return os.WriteFile(m.prelude, list, 0o600)
}

// networkOptions close the network, unless the prelude has.
func (m method) networkOptions() []string {
	if m.prelude != "" {
		return nil
	}
	return []string{"--unshare-net"}
}

// wrap returns the command that runs the confining bubblewrap, whose own command is to follow.
// bwrap and program are host paths. The command reads the prelude's list from descriptor 3.
func (m method) wrap(bwrap, program string) []string {
	var argv []string
	if m.prelude != "" {
		argv = []string{bwrap, "--unshare-user", "--unshare-net", "--dev-bind", "/", "/", "--cap-drop", "ALL"}
		for _, capability := range []string{"SYS_ADMIN", "DAC_OVERRIDE", "FOWNER", "NET_ADMIN", "SETPCAP"} {
			argv = append(argv, "--cap-add", "CAP_"+capability)
		}
		if os.Geteuid() == 0 {
			// Root needs this to map itself into the next user namespace.
			argv = append(argv, "--cap-add", "CAP_SETFCAP")
		}
		argv = append(argv, "--", program, mounts.ThenExecArg)
	}
	if m.join != "" || m.lateList != "" {
		argv = append(argv, "/bin/sh", "-c", m.join+`exec "$@" `+m.lateRedirection(), "sh")
	}
	return argv
}
