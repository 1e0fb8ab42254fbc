package cliconfig

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"
	"github.com/docker/cli/cli/config/credentials"
	"github.com/docker/cli/cli/config/types"
	"github.com/moby/moby/api/types/registry"

	"github.com/parallel-cc/parallel-cc/core/hostexec"
)

// Login finds the user's credentials for an image's registry, as the docker CLI
// does. Without any, the result is empty.
func (c Config) Login(ctx context.Context, image string, untrusted []string) (registry.AuthConfig, error) {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return registry.AuthConfig{}, err
	}
	config, err := c.load()
	if err != nil && !errors.Is(err, errMalformedLogin) {
		return registry.AuthConfig{}, err
	}
	server := serverOf(named)
	// Not the file's GetAuthConfig: that runs the first helper on PATH, which a sandbox may have written.
	if helper := cmp.Or(entryFor(config.CredentialHelpers, server), config.CredentialsStore); helper != "" {
		return c.askHelper(ctx, helper, server, untrusted)
	}
	if err != nil {
		return registry.AuthConfig{}, err
	}
	saved := entryFor(config.AuthConfigs, server)
	return registry.AuthConfig{ServerAddress: server, Username: saved.Username, Password: saved.Password, IdentityToken: saved.IdentityToken}, nil
}

// serverOf is the key under which a registry's login is kept. The default
// registry's is the address of its first API.
func serverOf(named reference.Named) string {
	domain := reference.Domain(named)
	if reference.FamiliarName(named) != named.Name() {
		return "https://index." + domain + "/v1/"
	}
	return domain
}

// entryFor also finds a key that was written as a URL.
func entryFor[V string | types.AuthConfig](entries map[string]V, server string) V {
	if entry, ok := entries[server]; ok {
		return entry
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if credentials.ConvertToHostname(key) == credentials.ConvertToHostname(server) {
			return entries[key]
		}
	}
	var none V
	return none
}

// helperTimeout leaves time to unlock a keychain.
const helperTimeout = time.Minute

func (c Config) askHelper(ctx context.Context, helper, server string, untrusted []string) (registry.AuthConfig, error) {
	name := "docker-credential-" + helper
	program, err := hostexec.Find(name, c.Getenv("PATH"), untrusted)
	if err != nil {
		return registry.AuthConfig{}, fmt.Errorf("%s is not on PATH, outside the folders that a sandbox can write", name)
	}
	ctx, cancel := context.WithTimeout(ctx, helperTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, "get")
	// Helpers are often scripts, which load what they find on PATH or where they start.
	cmd.Env = append(slices.Clone(c.Environ), "PATH="+hostexec.SafePath(c.Getenv("PATH"), untrusted))
	cmd.Dir = filepath.Dir(program)
	cmd.Stdin = strings.NewReader(server)
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if err != nil && strings.Contains(string(out), "credentials not found") {
		return registry.AuthConfig{}, nil
	}
	if err != nil {
		return registry.AuthConfig{}, fmt.Errorf("%s failed: %w", name, err)
	}

	var answer struct{ Username, Secret string }
	if json.Unmarshal(out, &answer) != nil {
		return registry.AuthConfig{}, fmt.Errorf("%s gave an answer that is not JSON", name)
	}
	if answer.Username == "<token>" {
		return registry.AuthConfig{ServerAddress: server, IdentityToken: answer.Secret}, nil
	}
	return registry.AuthConfig{ServerAddress: server, Username: answer.Username, Password: answer.Secret}, nil
}
