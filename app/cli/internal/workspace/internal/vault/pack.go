package vault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace/internal/git"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/workspace/internal/safefs"
)

// revList returns the input that asks git for all that want reaches and have does not.
func revList(want []string, have ...string) string {
	var text strings.Builder
	for _, id := range want {
		if id != "" {
			text.WriteString(id + "\n")
		}
	}
	for _, id := range have {
		if id != "" {
			text.WriteString("^" + id + "\n")
		}
	}
	return text.String()
}

// Spool gives use what write produced, by way of a temporary file.
func (v *Vault) Spool(write func(io.Writer) error, use func(*os.File) error) error {
	file, err := os.Create(v.Temp())
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := write(file); err != nil {
		return err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return use(file)
}

func packer(ctx context.Context, g git.Git, revs string, flags ...string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := g.Stream(ctx, strings.NewReader(revs), w, append([]string{"pack-objects", "-q", "--revs", "--stdout", "--delta-base-offset"}, flags...)...)
		return err
	}
}

// Pack gives use a pack of one commit and its files.
func (v *Vault) Pack(ctx context.Context, commit string, use func(*os.File) error) error {
	return v.Spool(packer(ctx, v.git, revList([]string{commit})), use)
}

// ErrUnsound marks objects that are damaged, incomplete or unsafe. Another try would not help.
var ErrUnsound = errors.New("it is damaged or unsafe")

// unsound tells a fault in the objects from a fault of this machine, after which nothing may be given up.
func unsound(err error) error {
	failure, ok := errors.AsType[*git.Error](err)
	if !ok || failure.Status != 128 {
		return err
	}
	for _, cause := range []string{"space", "quota", "write", "memory", "unable to create", "unable to open", "too large", "too many", "input/output", "early eof"} {
		if strings.Contains(strings.ToLower(failure.Stderr), cause) {
			return err
		}
	}
	return fmt.Errorf("%w (%w)", ErrUnsound, err)
}

// Import takes in an untrusted pack that must hold commit, and checks every object in it.
func (v *Vault) Import(ctx context.Context, commit string, write func(io.Writer) error) error {
	err := v.Spool(write, func(pack *os.File) error {
		_, err := v.git.Stream(ctx, pack, nil, "index-pack", "--stdin", "--fix-thin", "--strict")
		return unsound(err)
	})
	if err != nil {
		return err
	}
	kind, err := v.git.Line(ctx, "", "cat-file", "-t", commit)
	if err == nil && kind != "commit" {
		return ErrUnsound
	}
	return unsound(err)
}

// Quarantine is a copy of the plain object files of a repository that a sandbox wrote.
type Quarantine struct {
	vault *Vault
	dir   string
}

// Quarantine copies the objects of the repository in work, which leaves its
// links, pipes and alternates behind. Its LFS objects go straight into the vault.
func (v *Vault) Quarantine(work *os.Root) (*Quarantine, error) {
	q := &Quarantine{vault: v, dir: v.Temp()}
	err := errors.Join(os.Mkdir(q.dir, 0o700), safefs.EachFile(work, ".git/objects", func(name string, file *os.File) error {
		name = strings.TrimPrefix(name, ".git/objects/")
		if ext := path.Ext(name); ext != ".pack" && ext != ".idx" && !v.IsID(strings.Replace(name, "/", "", 1)) {
			return nil
		}
		return safefs.Write(filepath.Join(q.dir, name), 0o600, file)
	}))
	if err == nil && v.settings.LFSDir != "" {
		err = safefs.EachFile(work, ".git/lfs/objects", func(_ string, file *os.File) error {
			_, err := v.storeLFS(func(w io.Writer) error { _, err := io.Copy(w, file); return err })
			return err
		})
	}
	return q, err
}

// Pack writes a pack of what commit adds to the vault.
func (q *Quarantine) Pack(ctx context.Context, commit, have string, w io.Writer) error {
	g := q.vault.seeing(q.vault.dir).git.WithEnv("GIT_OBJECT_DIRECTORY=" + q.dir)
	return unsound(packer(ctx, g, revList([]string{commit}, have), "--local")(w))
}

// Close removes the copy.
func (q *Quarantine) Close() { os.RemoveAll(q.dir) }

// looseLimit is the size up to which a pack is unpacked. Many small packs would set off git gc.
const looseLimit = 1 << 20

// Give copies what commits add to have into the repository that target runs in.
// Borrowed objects go too, since they may be a submodule's.
func (v *Vault) Give(ctx context.Context, target git.Git, commits []string, have string) error {
	return v.Spool(packer(ctx, v.git, revList(commits, have)), func(pack *os.File) error {
		args := []string{"index-pack", "--stdin"}
		if info, err := pack.Stat(); err == nil && info.Size() <= looseLimit {
			args = []string{"unpack-objects", "-q"}
		}
		_, err := target.WithConfig(Lean()...).Stream(ctx, pack, nil, args...)
		return err
	})
}

// Publish is Give for the user's own repository, which gets the LFS objects too.
func (v *Vault) Publish(ctx context.Context, target git.Git, commits []string, have string) error {
	return cmp.Or(v.shareLFS(), v.Give(ctx, target, commits, have))
}
