package repo

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/git"
	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/safefs"
	"github.com/parallel-cc/parallel-cc/core/hostexec"
)

// Config is git configuration, weakest setting first.
type Config struct {
	Settings []Setting
	// Files are those that were read, or would have been if they existed.
	Files []string
	// Unsure is true when only git can tell which of the settings hold.
	Unsure bool
	Home   string
}

// maxIncludeDepth is git's own limit.
const maxIncludeDepth = 10

// UserConfig reads the system's and the user's files.
func UserConfig(home string, environ []string) Config {
	env := func(name string) string { return hostexec.Getenv(environ, name) }
	c := Config{Home: home, Unsure: env("GIT_CONFIG_COUNT") != "" || env("GIT_CONFIG_PARAMETERS") != ""}
	if !IsTrue(env("GIT_CONFIG_NOSYSTEM")) {
		c = c.With(cmp.Or(env("GIT_CONFIG_SYSTEM"), "/etc/gitconfig"))
		setScope(c.Settings, System)
	}
	if global := env("GIT_CONFIG_GLOBAL"); global != "" {
		return c.With(global)
	}
	return c.With(filepath.Join(ConfigHome(home, environ), "config"), filepath.Join(home, ".gitconfig"))
}

// ConfigHome returns git's folder under XDG_CONFIG_HOME.
func ConfigHome(home string, environ []string) string {
	return filepath.Join(cmp.Or(hostexec.Getenv(environ, "XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git")
}

// WithRepo adds a repository's own files.
func (c Config) WithRepo(r Repo) Config {
	if !r.Exists() {
		return c
	}
	global := len(c.Settings)
	c = c.With(filepath.Join(r.CommonDir, "config"))
	if IsTrue(c.Get("extensions.worktreeconfig")) {
		c = c.With(filepath.Join(r.GitDir, "config.worktree"))
	}
	setScope(c.Settings[global:], Local)
	return c
}

func setScope(settings []Setting, scope Scope) {
	for i := range settings {
		settings[i].Scope = scope
	}
}

// With adds files, and all that they include under any condition.
func (c Config) With(files ...string) Config {
	c.Settings, c.Files = slices.Clip(c.Settings), slices.Clip(c.Files)
	for _, file := range files {
		c.read(file, 0)
	}
	return c
}

func (c *Config) read(file string, depth int) {
	if !filepath.IsAbs(file) || depth > maxIncludeDepth || depth > 0 && slices.Contains(c.Files, file) {
		c.Unsure = true
		return
	}
	c.Files = append(c.Files, file)
	text, _ := safefs.Read(file)
	settings, err := Parse(text)
	c.Unsure = c.Unsure || err != nil
	for _, s := range settings {
		c.Settings = append(c.Settings, s)
		if shape := s.Shape(); shape == "include.path" || shape == "includeif.*.path" {
			c.Unsure = c.Unsure || shape != "include.path"
			c.read(c.Path(s.Value, filepath.Dir(file)), depth+1)
		}
	}
}

// Ask returns the configuration as git itself sees it.
func (c Config) Ask(ctx context.Context, g git.Git) (Config, error) {
	out, err := g.Output(ctx, "", "config", "--list", "--show-scope", "-z")
	c.Settings, c.Unsure = nil, false
	scopes := map[string]Scope{"system": System, "unknown": System, "local": Local, "worktree": Local}
	for item := range slices.Chunk(git.Split(out), 2) {
		key, value, hasValue := strings.Cut(item[len(item)-1], "\n")
		if !hasValue {
			value = "true"
		}
		c.Settings = append(c.Settings, Setting{Key: key, Value: value, Scope: scopes[item[0]]})
	}
	return c, err
}

// Get returns the value that holds for a lower-case key, or "".
func (c Config) Get(key string) string {
	for _, s := range slices.Backward(c.Settings) {
		if s.Key == key {
			return s.Value
		}
	}
	return ""
}

// Pick returns the settings that have one of the shapes.
func (c Config) Pick(shapes ...string) []Setting {
	var picked []Setting
	for _, s := range c.Settings {
		if slices.Contains(shapes, s.Shape()) {
			picked = append(picked, s)
		}
	}
	return picked
}

// Path reads a value as a path, which may start with ~/ or be relative to dir.
func (c Config) Path(value, dir string) string {
	if rest, ok := strings.CutPrefix(value, "~/"); ok {
		return filepath.Join(c.Home, rest)
	}
	if filepath.IsAbs(value) {
		return filepath.Clean(value)
	}
	return filepath.Join(dir, value)
}

// IsTrue reads a value as git reads a boolean.
func IsTrue(value string) bool {
	return !slices.Contains([]string{"", "0", "false", "no", "off"}, strings.ToLower(value))
}
