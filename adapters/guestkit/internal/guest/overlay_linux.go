package guest

import (
	"io/fs"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/internal/wire"
)

// mountOverlays needs Linux 5.11, which first allowed them in a user namespace.
func mountOverlays(overlays []wire.Overlay) error {
	for _, o := range overlays {
		// Without "volatile", each unmount would wait until the whole disk is synced.
		options := []string{"userxattr", "index=off", "volatile"}
		for _, layer := range []struct {
			option string
			dir    wire.Text
		}{{"lowerdir", o.Lower}, {"upperdir", o.Upper}, {"workdir", o.Work}} {
			// A descriptor's name has none of the characters that mount options would need escaped.
			fd, err := unix.Open(string(layer.dir), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
			if err != nil {
				return &fs.PathError{Op: "cannot open", Path: string(layer.dir), Err: err}
			}
			options = append(options, layer.option+"=/proc/self/fd/"+strconv.Itoa(fd))
		}
		if err := unix.Mount("overlay", string(o.Target), "overlay", unix.MS_NOSUID|unix.MS_NODEV, strings.Join(options, ",")); err != nil {
			return &fs.PathError{Op: "cannot lay an overlay over", Path: string(o.Lower), Err: err}
		}
	}
	return nil
}
