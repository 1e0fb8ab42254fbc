package docker

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/moby/moby/api/types/container"

	"github.com/parallel-cc/parallel-cc/adapters/docker/internal/accounts"
	"github.com/parallel-cc/parallel-cc/core/advice"
)

// cachedAccounts is the cache file for one image name. ImageID shows when the name has moved to another image.
type cachedAccounts struct {
	ImageID  string
	Accounts accounts.Files
}

// imageAccounts returns the image's own users and groups. Reading them takes a
// container, and as long as a whole run, so they are kept for the next one.
func (l *launch) imageAccounts(ctx context.Context) (accounts.Files, error) {
	// No run ID has a hyphen, so this name cannot be that of a run's folder.
	file := filepath.Join(l.config.StateDir, fmt.Sprintf("image-%.8x.json", sha256.Sum256([]byte(l.config.Image))))
	var known cachedAccounts
	if data, err := os.ReadFile(file); err == nil && json.Unmarshal(data, &known) == nil && known.ImageID == l.image.ID {
		return known.Accounts, nil
	}

	found, err := l.readAccounts(ctx)
	if err != nil {
		return found, advice.Wrap(err, "cannot read the users of the image "+l.config.Image, "Check that `docker run` can start that image.")
	}
	draft := l.folder.Path("accounts")
	data, err := json.Marshal(cachedAccounts{ImageID: l.image.ID, Accounts: found})
	if err == nil && os.WriteFile(draft, data, 0o600) == nil {
		_ = os.Rename(draft, file)
	}
	return found, nil
}

// adoptImageUser lets commands use what an image has set up for the account in its USER instruction.
// They keep the host's uid, so that what they write in the workspace belongs to the host's user.
func (l *launch) adoptImageUser(known accounts.Files) {
	if l.image.Config == nil {
		return
	}
	account, ok := known.ImageUser(l.image.Config.User, l.image.Config.Env)
	if !ok {
		return
	}
	l.user, l.layout.HomeTemplate = l.user.StandingInFor(account), account.Home
}

func (l *launch) readAccounts(ctx context.Context) (found accounts.Files, err error) {
	if err := l.createContainer(ctx, l.baseConfig("true"), &container.HostConfig{}); err != nil {
		return found, err
	}
	err = l.engine.Call(ctx, func(ctx context.Context) (err error) {
		if found.Passwd, err = l.engine.ReadFile(ctx, l.id, "/etc/passwd"); err == nil {
			found.Group, err = l.engine.ReadFile(ctx, l.id, "/etc/group")
		}
		return err
	})
	if err != nil {
		return found, err
	}
	return found, l.engine.Remove(ctx, l.id)
}
