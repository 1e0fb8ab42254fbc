package guestkit

import (
	"io"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/internal/wire"
	"github.com/parallel-cc/parallel-cc/adapters/guestkit/internal/wire/mux"
)

// Link is the holder's end of the connection to a guest, for Connect to take over.
type Link struct{ link wire.Link }

// StreamLink returns a link to a guest that was started with StreamArg. conn
// writes to the guest's standard input, and reads its standard output.
func StreamLink(conn io.ReadWriteCloser) (Link, error) {
	link, err := mux.Holder(conn)
	return Link{link}, err
}

// Close closes a link that will not be given to Connect.
func (l Link) Close() error { return l.link.Close() }
