package docker

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/parallel-cc/parallel-cc/core/advice"
)

// knownAccounts is what the state folder remembers of the image that last had a name.
type knownAccounts struct {
	ImageID  string
	Accounts accounts
}

// imageAccounts returns the image's own users and groups. Reading them takes a
// container, and as long as a whole run, so they are kept for the next one.
func (l *launch) imageAccounts(ctx context.Context) (accounts, error) {
	// No run ID has a hyphen.
	file := filepath.Join(l.config.StateDir, fmt.Sprintf("image-%.8x.json", sha256.Sum256([]byte(l.config.Image))))
	var known knownAccounts
	if data, err := os.ReadFile(file); err == nil && json.Unmarshal(data, &known) == nil && known.ImageID == l.image.ID {
		return known.Accounts, nil
	}

	found, err := l.readAccounts(ctx)
	if err != nil {
		return found, advice.Wrap(err, "cannot read the users of the image "+l.config.Image, "Check that `docker run` can start that image.")
	}
	draft := l.folder.path("accounts")
	data, err := json.Marshal(knownAccounts{ImageID: l.image.ID, Accounts: found})
	if err == nil && os.WriteFile(draft, data, 0o600) == nil {
		_ = os.Rename(draft, file)
	}
	return found, nil
}

func (l *launch) readAccounts(ctx context.Context) (found accounts, err error) {
	if err := l.createContainer(ctx, l.baseConfig("true"), &container.HostConfig{}); err != nil {
		return found, err
	}
	err = l.engine.call(ctx, func(ctx context.Context) (err error) {
		if found.Passwd, err = l.readFile(ctx, "/etc/passwd"); err == nil {
			found.Group, err = l.readFile(ctx, "/etc/group")
		}
		return err
	})
	if err != nil {
		return found, err
	}
	return found, l.engine.remove(ctx, l.id)
}

// readFile returns a small file of the container's, or "" if it has none.
func (l *launch) readFile(ctx context.Context, path string) (string, error) {
	result, err := l.engine.CopyFromContainer(ctx, l.id, client.CopyFromContainerOptions{SourcePath: path})
	if cerrdefs.IsNotFound(err) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	// The engine resolves the whole chain of links.
	if target := result.Stat.LinkTarget; result.Stat.Mode&os.ModeSymlink != 0 && target != path {
		_ = result.Content.Close()
		return l.readFile(ctx, target)
	}
	defer result.Content.Close()
	archive := tar.NewReader(result.Content)
	if _, err := archive.Next(); err != nil {
		return "", err
	}
	data, err := io.ReadAll(io.LimitReader(archive, 16<<20))
	return string(data), err
}
