package registries

import (
	"context"
	"encoding/json"
	"maps"
	"path/filepath"
	"strings"
)

func pnpmTool() tool {
	heeds := func(name string) bool {
		return npmHeeds(name) || name == "XDG_CONFIG_HOME" || name == "PNPM_CONFIG_REGISTRY"
	}
	return tool{programs: []string{"pnpm"}, heeds: heeds, ask: askPnpm}
}

// askPnpm never fails, for the reason that askYarn gives.
func askPnpm(ctx context.Context, h host, pnpm string) (answer, error) {
	npmrc, own := filepath.Join(h.Home, ".npmrc"), filepath.Join(h.configHome(), "pnpm", "rc")
	a := answer{Files: []string{npmrc, own}, Variables: append(registryVariables(npmrc), registryVariables(own)...)}
	out, _ := h.output(ctx, []string{noCorepackDownload}, pnpm, "config", "list", "--json")
	var settings map[string]any
	_ = json.Unmarshal(out, &settings)

	// pnpm has registries of its own for some scopes, which few projects use.
	stated := h.read(npmrc) + h.read(own)
	maps.DeleteFunc(settings, func(key string, _ any) bool { return key != "registry" && !strings.Contains(stated, key) })
	var rc strings.Builder
	for key, address := range a.allowRegistryKeys(settings) {
		rc.WriteString(npmrcLine(key, address))
	}
	// npm passes on what is in ~/.npmrc, and knows which of its addresses hold a token.
	if strings.Contains(h.read(own), "registry") {
		a.write(".config/pnpm/rc", rc.String())
	}
	return a, nil
}
