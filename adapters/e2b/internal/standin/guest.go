package standin

import (
	"fmt"
	"net"
	"net/http"
	"os"

	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/standin/daemon"
)

const (
	guestProgram = "/opt/envd"
	guestRun     = "/run/standin"
)

// Guest returns at once, unless this process is the copy that a Server started
// inside a VM. Then it becomes that VM's daemon.
func Guest() {
	if os.Args[0] != guestProgram {
		return
	}
	fmt.Fprintln(os.Stderr, serveGuest(os.Args[1]))
	os.Exit(1)
}

func serveGuest(token string) error {
	socket := os.NewFile(3, "listener")
	listener, err := net.FileListener(socket)
	if err != nil {
		return err
	}
	_ = socket.Close()
	if _, err := os.Stat(guestRun + "/" + egressSocket); err == nil {
		web, err := net.Listen("tcp", "127.0.0.1:80")
		if err != nil {
			return err
		}
		go func() { _ = http.Serve(web, forwarder("unix", guestRun+"/"+egressSocket)) }()
	}
	return http.Serve(listener, daemon.New(token, guestHome, os.Environ(), func() { os.Exit(2) }))
}
