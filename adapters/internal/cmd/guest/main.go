// Command guest is the guest alone, for images in which the CLI cannot serve as one.
package main

import (
	"fmt"
	"os"

	"github.com/parallel-cc/parallel-cc/adapters/internal/guest"
	_ "github.com/parallel-cc/parallel-cc/adapters/internal/guest/early" // for the native provider's tests
	"github.com/parallel-cc/parallel-cc/adapters/internal/wire/mux"
)

func main() {
	if guest.Invoked(os.Args, guest.MountInSandboxArg) {
		os.Exit(guest.MountInSandbox())
	}
	if !guest.Invoked(os.Args, guest.StreamArg) {
		fmt.Fprintln(os.Stderr, "parallel-cc starts this program inside its sandboxes. It is of no use by itself.")
		os.Exit(2)
	}
	os.Exit(guest.Main(mux.Guest))
}
