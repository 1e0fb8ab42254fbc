package docker

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/docker/go-connections/tlsconfig"

	"github.com/parallel-cc/parallel-cc/core/advice"
)

// endpoint is where an engine may be listening.
type endpoint struct {
	host string
	// tls is nil for a plain connection.
	tls *tlsconfig.Options
}

// clientConfig is what matters here of the docker CLI's config.json.
type clientConfig struct {
	CurrentContext string                `json:"currentContext"`
	Auths          map[string]savedLogin `json:"auths"`
	CredHelpers    map[string]string     `json:"credHelpers"`
	CredsStore     string                `json:"credsStore"`
}

// clientPath names a file of the docker CLI's, or is empty if it has no folder.
func (c Config) clientPath(elem ...string) string {
	dir := c.getenv("DOCKER_CONFIG")
	if dir == "" && c.Home == "" {
		return ""
	}
	return filepath.Join(cmp.Or(dir, filepath.Join(c.Home, ".docker")), filepath.Join(elem...))
}

func (c Config) readClientConfig() (clientConfig, error) {
	var config clientConfig
	path := c.clientPath("config.json")
	data, err := os.ReadFile(path)
	if err == nil && strings.TrimSpace(string(data)) != "" {
		err = json.Unmarshal(data, &config)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return config, advice.Wrap(err, "cannot read "+path, "Mend or remove that file.")
	}
	return config, nil
}

// endpoints returns the one engine that the user chose, in the docker CLI's
// order of precedence, or else the usual places.
func (p *Provider) endpoints() ([]endpoint, error) {
	c := p.config
	if c.Host != "" {
		chosen := endpoint{host: c.Host}
		if !strings.Contains(c.Host, "://") {
			chosen.host = "tcp://" + c.Host
		}
		if verify := c.getenv("DOCKER_TLS_VERIFY") != ""; verify || c.getenv("DOCKER_TLS") != "" {
			chosen.tls = tlsFrom(cmp.Or(c.getenv("DOCKER_CERT_PATH"), c.clientPath()), verify)
		}
		return []endpoint{chosen}, nil
	}

	name := c.Context
	if name == "" {
		config, err := c.readClientConfig()
		if err != nil {
			return nil, err
		}
		name = config.CurrentContext
	}
	if name != "" && name != "default" {
		chosen, err := c.contextEndpoint(name)
		return []endpoint{chosen}, err
	}

	usual := make([]endpoint, len(p.usualHosts))
	for i, host := range p.usualHosts {
		usual[i].host = host
	}
	return usual, nil
}

func (c Config) contextEndpoint(name string) (endpoint, error) {
	var meta struct {
		Endpoints struct {
			Docker struct {
				Host          string
				SkipTLSVerify bool
			} `json:"docker"`
		}
	}
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	data, err := os.ReadFile(c.clientPath("contexts", "meta", id, "meta.json"))
	if err == nil {
		err = json.Unmarshal(data, &meta)
	}
	if err != nil {
		return endpoint{}, advice.Wrap(err, fmt.Sprintf("cannot read the Docker context %q", name),
			"Choose one that `docker context ls` shows, with DOCKER_CONTEXT or `docker context use`.")
	}
	found := endpoint{host: meta.Endpoints.Docker.Host}
	if dir := c.clientPath("contexts", "tls", id, "docker"); exists(dir) || meta.Endpoints.Docker.SkipTLSVerify {
		found.tls = tlsFrom(dir, !meta.Endpoints.Docker.SkipTLSVerify)
	}
	return found, nil
}

func tlsFrom(dir string, verify bool) *tlsconfig.Options {
	file := func(name string) string {
		if path := filepath.Join(dir, name); exists(path) {
			return path
		}
		return ""
	}
	return &tlsconfig.Options{
		CAFile: file("ca.pem"), CertFile: file("cert.pem"), KeyFile: file("key.pem"),
		ExclusiveRootPools: true, InsecureSkipVerify: !verify,
	}
}

// usualHosts lists Docker's own socket, then those of rootless Docker, Docker
// Desktop and its likes, and Podman.
func (c Config) usualHosts(goos string) []string {
	if goos == "windows" {
		const pipe = "npipe:////./pipe/"
		return []string{pipe + "docker_engine", pipe + "dockerDesktopLinuxEngine", pipe + "podman-machine-default"}
	}
	var hosts []string
	add := func(dir string, sockets ...string) {
		for _, socket := range sockets {
			if dir != "" {
				hosts = append(hosts, "unix://"+dir+"/"+socket)
			}
		}
	}
	runtimeDir := c.getenv("XDG_RUNTIME_DIR")
	add("/var/run", "docker.sock")
	add(runtimeDir, "docker.sock")
	add(c.Home, ".docker/run/docker.sock", ".docker/desktop/docker.sock", ".colima/default/docker.sock", ".orbstack/run/docker.sock", ".rd/docker.sock")
	add(runtimeDir, "podman/podman.sock")
	add("/run", "podman/podman.sock")
	return hosts
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
