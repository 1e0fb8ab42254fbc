//go:build unix && !linux

package guest

import "github.com/parallel-cc/parallel-cc/adapters/guestkit/internal/wire"

// Only Linux lets the guest adopt orphans and filter system calls. Elsewhere a
// command's process group is all that can be ended, and Seatbelt confines.

func killSession(int) {}

func killOrphans() {}

func confine(wire.Setup, wire.Link) (noSockets string, err error) { return "", nil }
