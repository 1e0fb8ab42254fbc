// Command guest is the guest alone, for images in which the CLI cannot serve as one.
package main

import (
	"fmt"
	"os"

	"github.com/parallel-cc/parallel-cc/adapters/internal/guest"
)

func main() {
	if !guest.Invoked(os.Args) {
		fmt.Fprintln(os.Stderr, "parallel-cc starts this program inside its sandboxes. It is of no use by itself.")
		os.Exit(2)
	}
	os.Exit(guest.Main(os.Args))
}
