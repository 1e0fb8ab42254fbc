package registries

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// bunScript prints the registries of a bunfig.toml. Each is a URL, or a table with one.
const bunScript = `
const { registry, scopes = {} } = Bun.TOML.parse(await Bun.file(process.env.BUNFIG).text()).install ?? {};
const url = (entry) => entry?.url ?? entry;
console.log(JSON.stringify({ Registry: url(registry), Scopes: Object.fromEntries(Object.entries(scopes).map(([k, v]) => [k, url(v)])) }));
`

func bunTool() tool {
	return tool{programs: []string{"bun"}, heeds: func(name string) bool { return name == "XDG_CONFIG_HOME" }, ask: askBun, check: "bun pm cache"}
}

// askBun adds only bun's own file, as bun otherwise follows npm's settings.
func askBun(ctx context.Context, h host, bun string) (answer, error) {
	a := answer{Files: []string{filepath.Join(h.configHome(), ".bunfig.toml"), filepath.Join(h.Home, ".bunfig.toml")}}
	i := slices.IndexFunc(a.Files, func(file string) bool { return h.read(file) != "" })
	if i < 0 {
		return a, nil
	}
	out, err := h.output(ctx, []string{"BUNFIG=" + a.Files[i]}, bun, "--eval", bunScript)
	if err != nil {
		return answer{}, err
	}
	var install struct {
		Registry string
		Scopes   map[string]any
	}
	// A registry with only a token has no address, and keeps the default.
	_ = json.Unmarshal(out, &install)
	var bunfig strings.Builder
	if address := a.allow(install.Registry); address != "" {
		fmt.Fprintf(&bunfig, "install.registry = %q\n", address)
	}
	for _, scope := range slices.Sorted(maps.Keys(install.Scopes)) {
		value, _ := install.Scopes[scope].(string)
		if address := a.allow(value); address != "" {
			fmt.Fprintf(&bunfig, "install.scopes.%q = %q\n", scope, address)
		}
	}
	a.write(".bunfig.toml", bunfig.String())
	return a, nil
}
