package sandboxenv

import (
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// location is a folder of a tool's that a variable can move.
type location struct {
	variable string
	// usual is below the home. It is empty if another location has the folder by default.
	usual string
	// downloads are the folders in it that persist, separated by spaces. None may be one from
	// which a tool takes settings, or that is on PATH: a run could then steer every later one.
	downloads string
}

func toolLocations() []location {
	return []location{
		{"XDG_CACHE_HOME", ".cache", "."},
		{"XDG_DATA_HOME", ".local/share", "pnpm/store pnpm/.tools uv/python yarn/berry/cache"},
		{variable: "XDG_CONFIG_HOME"}, {variable: "XDG_STATE_HOME"},

		{"npm_config_cache", ".npm", "."}, {"NPM_CONFIG_CACHE", "", "."},
		{variable: "npm_config_prefix"}, {variable: "NPM_CONFIG_PREFIX"},
		{"PNPM_HOME", "", "store .tools"},
		{"YARN_GLOBAL_FOLDER", ".yarn/berry", "cache"}, {"YARN_CACHE_FOLDER", "", "."},
		{"BUN_INSTALL", ".bun", "install/cache"}, {"BUN_INSTALL_CACHE_DIR", "", "."},
		{"COREPACK_HOME", "", "."}, {"DENO_DIR", "", "."}, {variable: "FNM_DIR"},
		{"PLAYWRIGHT_BROWSERS_PATH", "", "."}, {"PUPPETEER_CACHE_DIR", "", "."}, {"CYPRESS_CACHE_FOLDER", "", "."},

		{"GOPATH", "go", "pkg"}, {"GOMODCACHE", "", "."}, {"GOCACHE", "", "."}, {variable: "GOBIN"}, {variable: "GOENV"},

		{"PIP_CACHE_DIR", "", "."}, {"UV_CACHE_DIR", "", "."}, {"UV_PYTHON_INSTALL_DIR", "", "."}, {variable: "UV_TOOL_DIR"},
		{"POETRY_CACHE_DIR", "", "."}, {variable: "POETRY_HOME"}, {variable: "PIPX_HOME"}, {variable: "WORKON_HOME"},

		{"CARGO_HOME", ".cargo", "registry git"},
		{"RUSTUP_HOME", ".rustup", "toolchains update-hashes tmp"}, // rustup renames from tmp, which fails across mounts

		{"MAVEN_USER_HOME", ".m2", "repository wrapper"},
		{"GRADLE_USER_HOME", ".gradle", "caches wrapper jdks"},

		{"NUGET_PACKAGES", ".nuget/packages", "."},
		{variable: "GEM_HOME"}, {variable: "GEM_PATH"},
	}
}

// cacheFolders returns the folders below the home that persist for the repository. Those that
// the user has moved count only for a provider that runs the host's tools.
func (o Options) cacheFolders(hostTools bool) []string {
	var folders []string
	add := func(dir, downloads string) {
		for name := range strings.FieldsSeq(downloads) {
			// A variable may name a folder that holds more than a cache.
			if folder := path.Join(dir, name); !slices.Contains([]string{".", ".config", ".local", ".local/share"}, folder) {
				folders = append(folders, folder)
			}
		}
	}
	for _, l := range toolLocations() {
		if l.usual != "" {
			add(l.usual, l.downloads)
		}
		if moved := o.movedTo(l.variable); hostTools && len(moved) > 0 && !policy.Within(filepath.Join(o.Home, moved[0]), o.Root) {
			add(moved[0], l.downloads)
		}
	}
	if hostTools && runtime.GOOS == "darwin" {
		add("Library", "Caches pnpm/store")
	}
	if store, ok := o.belowHome(o.pnpmStore()); ok && hostTools {
		add(store, ".")
	}
	return outermost(folders)
}

// outermost drops each folder that another one holds, or repeats.
func outermost(folders []string) []string {
	var kept []string
	slices.Sort(folders)
	for _, folder := range folders {
		if !slices.ContainsFunc(kept, func(outer string) bool { return strings.HasPrefix(folder+"/", outer+"/") }) {
			kept = append(kept, folder)
		}
	}
	return kept
}

// locations returns the user's variables that say where in the home their tools and caches are.
// One that leads elsewhere is left out: the tool could not write there, but can in its usual place.
func (o Options) locations(info sandbox.Info) []string {
	if info.Private == "" {
		return nil
	}
	var env []string
	for _, l := range toolLocations() {
		dirs := o.movedTo(l.variable)
		for i, dir := range dirs {
			dirs[i] = path.Join(info.Home, dir)
		}
		if len(dirs) > 0 {
			env = append(env, l.variable+"="+strings.Join(dirs, ":"))
		}
	}
	return env
}

// movedTo returns the folders below the home that a variable lists.
func (o Options) movedTo(variable string) []string {
	var dirs []string
	for _, dir := range filepath.SplitList(o.getenv(variable)) {
		if name, ok := o.belowHome(dir); ok {
			dirs = append(dirs, name)
		}
	}
	return dirs
}

// belowHome returns dir's slash-separated path from the home.
func (o Options) belowHome(dir string) (string, bool) {
	name, err := filepath.Rel(o.Home, dir)
	return filepath.ToSlash(name), err == nil && filepath.IsAbs(dir) && filepath.IsLocal(name)
}
