package guest

import (
	"fmt"
	"os"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/internal/wire"
)

// Main reports that a guest cannot run here: sandboxes are never Windows machines.
func Main(func() (wire.Link, error)) int {
	fmt.Fprintln(os.Stderr, "the guest does not run on Windows")
	return 1
}
