package sandboxenv

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/parallel-cc/parallel-cc/core/hostexec"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// pinPnpmStore makes pnpm use the store that it uses outside. Left alone, it would
// take another, since it cannot hard-link from the home to the workspace, and each
// side would then refuse the other's node_modules. It returns the variables to set.
func (e *Environment) pinPnpmStore(ctx context.Context, box sandbox.Sandbox) []string {
	opts, info := e.builder.opts, box.Info()
	if info.Private == "" {
		return nil
	}
	store := opts.pnpmStore()
	if store == "" {
		return nil
	}
	// pnpm 11 reads this variable. Earlier ones read npm's, of which npm warns at
	// every start, so they get the setting through their own file where that can be written.
	env := []string{"pnpm_config_store_dir=" + store}
	rc := opts.pnpmSettings()
	var text strings.Builder
	err := box.Download(ctx, path.Join(info.Home, rc), &text)
	if !e.reachesHost(info, rc) && (err == nil || errors.Is(err, fs.ErrNotExist)) &&
		box.Upload(ctx, path.Join(info.Home, rc), 0o600, strings.NewReader(text.String()+"\nstore-dir="+store+"\n")) == nil {
		return env
	}
	return append(env, "npm_config_store_dir="+store)
}

// pnpmSettings is the file that pnpm reads in the sandbox, below the home.
func (o Options) pnpmSettings() string {
	return path.Join(append(o.movedTo("XDG_CONFIG_HOME"), ".config")[0], "pnpm/rc")
}

// pnpmStore returns the user's store. It is "" without pnpm, and where the sandbox's home cannot have the user's path.
func (o Options) pnpmStore() string {
	if _, err := hostexec.Find("pnpm", o.getenv("PATH"), nil); err != nil || runtime.GOOS != "linux" {
		return ""
	}
	data := cmp.Or(o.getenv("XDG_DATA_HOME"), filepath.Join(o.Home, ".local/share"))
	store := cmp.Or(o.getenv("pnpm_config_store_dir"), o.getenv("npm_config_store_dir"),
		storeDirIn(filepath.Join(o.Home, ".npmrc")), storeDirIn(filepath.Join(o.Home, o.pnpmSettings())),
		filepath.Join(cmp.Or(o.getenv("PNPM_HOME"), filepath.Join(data, "pnpm")), "store"))
	if below, ok := strings.CutPrefix(store, "~/"); ok {
		return filepath.Join(o.Home, below)
	}
	return store
}

func storeDirIn(rc string) (store string) {
	text, _ := os.ReadFile(rc)
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, "="); strings.TrimSpace(key) == "store-dir" {
			store = strings.Trim(value, " \t\r\n\"'")
		}
	}
	return store
}
