package e2b

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/standin"
)

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestTransfersSurviveCutsAndReportProgress(t *testing.T) {
	f := started(t)
	f.NoErr(f.box.Upload(f.ctx, "small", 0o600, strings.NewReader("x")))
	f.Equal(f.notices.String(), "")

	data := randomBytes(17 << 20)
	f.server.Inject(standin.Fault{Kind: standin.CutUpload, After: 20_000, Count: 3})
	f.server.Inject(standin.Fault{Kind: standin.CutDownload, After: 1 << 20, Count: 3})
	f.NoErr(f.box.Upload(f.ctx, "-big\n\xff", 0o640, iotest.HalfReader(bytes.NewReader(data))))
	var back bytes.Buffer
	f.NoErr(f.box.Download(f.ctx, "-big\n\xff", &back))
	f.True(bytes.Equal(back.Bytes(), data))
	f.allFaultsStruck()
	f.Equal(f.sh(`stat -c %a ./-big* small`), "640\n600\n")
	f.Equal(f.notices.String(), "sent 16 MiB to E2B\nreceived 16 MiB from E2B\n")
}

func TestTransfersHaveTheUsersRights(t *testing.T) {
	f := started(t)
	f.sh(`echo kept >file; chmod 0 file`)
	err := f.box.Download(f.ctx, "file", io.Discard)
	f.explains(err, "Permission denied", "permissions")
	f.True(!errors.Is(err, fs.ErrNotExist))
	f.explains(f.box.Upload(f.ctx, "file", 0o644, strings.NewReader("new")), "Permission denied", "permissions")
	f.Equal(f.sh(`chmod 600 file; cat file`), "kept\n")
	f.NoErr(f.box.Upload(f.ctx, "file", 0o644, strings.NewReader("new")))
	f.NoErr(f.box.Download(f.ctx, "file", io.Discard))
}

func TestTransferFailuresNameTheirCause(t *testing.T) {
	f := started(t)
	f.explains(f.box.Upload(f.ctx, "/dev/full", 0o644, &zeros{}), "No space left", "free space")
	f.True(errors.Is(f.box.Download(f.ctx, "/dev/zero", fullDisk{}), syscall.ENOSPC))

	halfway := io.MultiReader(bytes.NewReader(randomBytes(1<<20)), iotest.ErrReader(syscall.EIO))
	f.True(errors.Is(f.box.Upload(f.ctx, "part", 0o644, halfway), syscall.EIO))
}
