package registries

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
)

// noCorepackDownload stops a shim for yarn or pnpm from fetching the program only to be asked.
const noCorepackDownload = "COREPACK_ENABLE_NETWORK=0"

const berryRegistry = "YARN_NPM_REGISTRY_SERVER"

func yarnTool() tool {
	heeds := func(name string) bool { return npmHeeds(name) || name == "YARN_REGISTRY" || name == berryRegistry }
	return tool{programs: []string{"yarn"}, heeds: heeds, ask: askYarn}
}

// askYarn covers both yarns, as each project picks its own. It never fails: a shim without
// its program is common, and only an answer is cached.
func askYarn(ctx context.Context, h host, yarn string) (answer, error) {
	classic, berry := filepath.Join(h.Home, ".yarnrc"), filepath.Join(h.Home, ".yarnrc.yml")
	npmrc := filepath.Join(h.Home, ".npmrc")
	a := answer{Files: []string{classic, berry, npmrc}, Variables: registryVariables(npmrc)}
	env := []string{noCorepackDownload, "YARN_ENABLE_TELEMETRY=0"}
	if out, err := h.output(ctx, env, yarn, "config", "list", "--json"); err == nil {
		yarnrc := a.allowClassicYarn(out)
		if strings.Contains(h.read(classic), "registry") || h.getenv("YARN_REGISTRY") != "" {
			a.write(".yarnrc", yarnrc)
		}
	} else if out, err := h.output(ctx, env, yarn, "config", "get", "npmRegistryServer"); err == nil {
		a.allow(strings.TrimSpace(string(out)))
	}
	a.write(".yarnrc.yml", a.allowBerry(h.read(berry)))
	a.pass(berryRegistry, a.allow(h.getenv(berryRegistry)))
	return a, nil
}

// allowClassicYarn reads the listing of yarn 1, and returns a .yarnrc with its registries.
func (a *answer) allowClassicYarn(listing []byte) string {
	// yarn's own settings come first, and then npm's, which outrank them.
	settings := map[string]any{}
	for line := range bytes.Lines(listing) {
		var event struct{ Data map[string]any }
		if json.Unmarshal(line, &event) == nil {
			maps.Copy(settings, event.Data)
		}
	}
	var yarnrc strings.Builder
	for key, address := range a.allowRegistryKeys(settings) {
		fmt.Fprintf(&yarnrc, "%q %q\n", key, address)
	}
	return yarnrc.String()
}

// allowBerry reads the .yarnrc.yml of yarn 2 and later, and returns one with only its
// registries and linker. It understands the block style, in which yarn writes that file.
func (a *answer) allowBerry(yarnrc string) string {
	var top, scopes, plainHosts strings.Builder
	var section, scope string
	scopeIndent := 0
	for line := range strings.Lines(yarnrc) {
		line, _, _ = strings.Cut(line, " #")
		key, value, isEntry := strings.Cut(strings.TrimSpace(line), ":")
		if !isEntry || strings.HasPrefix(key, "#") {
			continue
		}
		key, value = strings.Trim(key, `"'`), strings.Trim(value, ` "'`)
		indent := len(line) - len(strings.TrimLeft(line, " "))
		switch {
		case indent == 0:
			section, scopeIndent = key, 0
		case scopeIndent == 0 || indent == scopeIndent:
			scope, scopeIndent = key, indent
		}
		if indent == 0 && key == "nodeLinker" {
			fmt.Fprintf(&top, "nodeLinker: %q\n", value)
		}
		if key != "npmRegistryServer" || indent > 0 && section != "npmScopes" || strings.Contains(value, "${") {
			continue
		}
		address := a.allow(value)
		switch {
		case address == "":
		case indent == 0:
			fmt.Fprintf(&top, "npmRegistryServer: %q\n", address)
		default:
			fmt.Fprintf(&scopes, "  %q:\n    npmRegistryServer: %q\n", scope, address)
		}
		if u, err := url.Parse(address); err == nil && u.Scheme == "http" && strings.Contains(yarnrc, "unsafeHttpWhitelist") {
			fmt.Fprintf(&plainHosts, "  - %q\n", u.Hostname())
		}
	}
	return top.String() + underKey("npmScopes", scopes.String()) + underKey("unsafeHttpWhitelist", plainHosts.String())
}

func underKey(key, block string) string {
	if block == "" {
		return ""
	}
	return key + ":\n" + block
}

// allowRegistryKeys allows the registries among npm-style settings, and yields each key with its clean address.
func (a *answer) allowRegistryKeys(settings map[string]any) iter.Seq2[string, string] {
	return func(yield func(key, address string) bool) {
		for _, key := range slices.Sorted(maps.Keys(settings)) {
			value, _ := settings[key].(string)
			if !isRegistryKey(key) {
				continue
			}
			if address := a.allow(value); address != "" && !yield(key, address) {
				return
			}
		}
	}
}
