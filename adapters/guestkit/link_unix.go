//go:build unix

package guestkit

import (
	"os"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/internal/wire"
)

// SocketLink returns a link for a guest on this kernel, and the file that must be its
// standard input. Start it with SocketArg, then close the file. This is the faster
// link: pipes and connections pass as descriptors, and no byte is copied.
func SocketLink() (Link, *os.File, error) {
	link, guestEnd, err := wire.SocketPair()
	return Link{link}, guestEnd, err
}
