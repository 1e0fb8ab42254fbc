package registries

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// cargoDefaultSource is what cargo's settings call its built-in registry.
const cargoDefaultSource = "crates-io"

type cargoSettings struct {
	Registries map[string]struct{ Index string }
	Source     map[string]struct {
		Registry, Directory string
		ReplaceWith         string `json:"replace-with"`
	}
}

func cargoTool() tool {
	heeds := func(name string) bool {
		return name == "CARGO_HOME" || strings.HasPrefix(name, "RUSTUP_") || isCargoIndexVariable(name)
	}
	return tool{programs: []string{"cargo"}, heeds: heeds, ask: askCargo, check: "cargo locate-project"}
}

func isCargoIndexVariable(name string) bool {
	return strings.HasPrefix(name, "CARGO_REGISTRIES_") && strings.HasSuffix(name, "_INDEX")
}

func (h host) cargoHome() string {
	return cmp.Or(h.getenv("CARGO_HOME"), filepath.Join(h.Home, ".cargo"))
}

func askCargo(ctx context.Context, h host, cargo string) (answer, error) {
	// `cargo config` is marked unstable, and the variable lets a stable cargo run it.
	out, err := h.output(ctx, []string{"RUSTC_BOOTSTRAP=1", noRustupDownload}, cargo, "-Zunstable-options", "config", "get", "--format", "json")
	if err != nil {
		return answer{}, err
	}
	var s cargoSettings
	if json.Unmarshal(out, &s) != nil {
		return answer{}, errors.New("its settings are not JSON")
	}
	a := answer{Files: []string{filepath.Join(h.cargoHome(), "config.toml"), filepath.Join(h.cargoHome(), "config")}}
	var config strings.Builder
	set := func(table, name, key, value string) {
		if value != "" {
			fmt.Fprintf(&config, "%s.%q.%s = %q\n", table, name, key, value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Registries)) {
		set("registries", name, "index", a.allowCargoIndex(ctx, h, s.Registries[name].Index))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Source)) {
		set("source", name, "registry", a.allowCargoIndex(ctx, h, s.Source[name].Registry))
		set("source", name, "directory", s.Source[name].Directory)
		set("source", name, "replace-with", s.Source[name].ReplaceWith)
	}
	// No variable can replace a source.
	a.write(".cargo/config.toml", config.String())
	for _, entry := range h.Environ {
		if name, index, _ := strings.Cut(entry, "="); isCargoIndexVariable(name) {
			a.pass(name, a.allowCargoIndex(ctx, h, index))
		}
	}

	builtIn, err := builtInCargoHost(ctx, h, cargo)
	switch {
	case s.Source[cargoDefaultSource].ReplaceWith != "":
		a.noteDefaults("https://" + builtIn)
	case err != nil:
		return answer{}, err
	default:
		a.allowCargoIndex(ctx, h, sparsePrefix+"https://"+builtIn+"/")
	}
	return a, nil
}
