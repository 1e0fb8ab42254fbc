package config

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/parallel-cc/parallel-cc/app/runner"
	"github.com/parallel-cc/parallel-cc/core/advice"
)

func cutHome(path string) (rest string, ok bool) {
	if path == "~" || len(path) > 1 && path[0] == '~' && os.IsPathSeparator(path[1]) {
		return path[1:], true
	}
	return path, false
}

// absolute expands "~" too, which no shell does in a file or after "--flag=".
func absolute(path, dir, home string) string {
	if rest, inHome := cutHome(path); inHome && home != "" {
		return filepath.Join(home, rest)
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// loader reads the sources of one Config.
type loader struct {
	in     Input
	config *Config
	keys   []key
}

func newLoader(in Input) *loader {
	in.Workspace = cmp.Or(in.Workspace, in.Cwd)
	if len(in.Providers) == 0 {
		in.Providers = list(native, docker, e2b)
	}
	config := &Config{}
	return &loader{in: in, config: config, keys: keysOf(config, in)}
}

// Load merges, from the lowest: the defaults, the user's file, the project's
// file, variables, --srt-settings and flags.
func Load(in Input) (*Config, error) {
	l := newLoader(in)
	layers, err := l.merge()
	if err != nil {
		return nil, err
	}
	if err := layers.choose(l.in); err != nil {
		return nil, err
	}
	if err := settleVariables(layers.merged); err != nil {
		return nil, err
	}
	settings, stores, err := evaluate(l.keys, layers.merged, public)
	if err != nil {
		return nil, err
	}
	for _, store := range stores {
		store()
	}

	c := l.config
	c.settings = settings
	c.TimeoutSet = layers.stated(keyTimeout)
	c.Policy.Network.Stated = layers.stated(keyAllow) || len(c.Policy.Network.Deny) > 0
	if !layers.stated(keyE2BBlock) {
		c.Preference.OptIn = list(e2b)
	}
	if limits := c.Policy.Limits; limits.MemoryBytes != 0 || limits.CPUs != 0 {
		// Native can enforce these only for some users, and one command line
		// should get the same tools whoever runs it.
		c.Preference.Ahead = docker
	}
	c.noteIdleFlags(ownFlags(l.keys, in.Flags))
	return c, nil
}

func (l *loader) merge() (*stack, error) {
	layers := newStack(l.keys)
	use := func(doc *document) {
		layers.push(doc.layer, l.in.Workspace, false)
		l.config.Files = append(l.config.Files, doc.path)
		l.config.Notices = append(l.config.Notices, doc.notices...)
	}

	docs, err := l.configFiles()
	if err != nil {
		return nil, err
	}
	for _, doc := range docs {
		use(doc)
	}
	layers.push(variableLayer(l.keys, l.in.Environ), l.in.Workspace, false)
	if path := l.in.Flags.SrtSettings; path != "" {
		doc, err := l.open(path, srtFormat)
		if err != nil {
			return nil, advice.Wrap(err, "--srt-settings", "")
		}
		use(doc)
	}
	layers.push(flagLayer(l.keys), l.in.Cwd, true)
	return layers, nil
}

// configFiles reads the one file that is named, or else the user's and the project's.
func (l *loader) configFiles() ([]*document, error) {
	if named := cmp.Or(l.in.File, variable(l.in.Environ, "PARALLEL_CC_CONFIG")); named != "" {
		doc, err := l.open(named, configFormat)
		if err != nil && l.in.File == "" {
			err = advice.Wrap(err, "PARALLEL_CC_CONFIG", "")
		}
		return []*document{doc}, err
	}

	state, err := runner.StateDir(l.in.Environ, l.in.Home)
	if err != nil {
		return nil, err
	}
	var docs []*document
	for _, name := range list(UserFile, earlierFile) {
		if path := filepath.Join(state, name); present(path) {
			doc, err := l.open(path, configFormat)
			if err != nil {
				return nil, err
			}
			docs = append(docs, doc)
			break
		}
	}
	if !present(l.projectPath()) {
		return docs, nil
	}
	doc, err := l.trustedProject()
	return append(docs, doc), err
}

// Validate checks one file of any format that Load reads, trusted or not.
func Validate(path string, in Input) (notices []string, err error) {
	doc, err := newLoader(in).open(path, anyFormat)
	if err != nil {
		return nil, err
	}
	return doc.notices, nil
}
