// Package cliconfig finds the engine and the registry logins that the docker CLI would use.
package cliconfig

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/docker/cli/cli/config/configfile"

	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/hostexec"
)

// Config is the environment in which the docker CLI would run.
type Config struct {
	// Host and Context are DOCKER_HOST and DOCKER_CONTEXT.
	Host, Context string
	Home          string
	Environ       []string
}

// Getenv returns a variable of Environ.
func (c Config) Getenv(name string) string { return hostexec.Getenv(c.Environ, name) }

// clientPath names a file of the docker CLI's, or is empty if it has no folder.
func (c Config) clientPath(elem ...string) string {
	dir := c.Getenv("DOCKER_CONFIG")
	if dir == "" && c.Home == "" {
		return ""
	}
	return filepath.Join(cmp.Or(dir, filepath.Join(c.Home, ".docker")), filepath.Join(elem...))
}

// errMalformedLogin comes with a config file whose other settings are usable.
var errMalformedLogin = errors.New("a login saved in Docker's config.json is malformed")

// load reads config.json. docker/cli's own Load would look for it by this process's environment.
func (c Config) load() (*configfile.ConfigFile, error) {
	file := configfile.New(c.clientPath("config.json"))
	data, err := os.ReadFile(file.Filename)
	if err == nil {
		if err = file.LoadFromReader(bytes.NewReader(data)); err != nil && json.Unmarshal(data, file) == nil {
			return file, errMalformedLogin
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, advice.Wrap(err, "cannot read "+file.Filename, "Mend or remove that file.")
	}
	return file, nil
}
