package guest

import (
	"fmt"
	"os"
)

// Main reports that a guest cannot run here: sandboxes are never Windows machines.
func Main([]string) int {
	fmt.Fprintln(os.Stderr, "the guest does not run on Windows")
	return 1
}
