package registries

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"
)

func goTool() tool {
	heeds := func(name string) bool { return name == "XDG_CONFIG_HOME" || slices.Contains(goSettings(), name) }
	return tool{programs: []string{"go"}, heeds: heeds, ask: askGo, check: "go env"}
}

func goSettings() []string {
	return []string{"GOPROXY", "GOSUMDB", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOENV", "GOROOT"}
}

func askGo(ctx context.Context, h host, program string) (answer, error) {
	// Go would otherwise download another toolchain, if it is set to use one.
	out, err := h.output(ctx, []string{"GOTOOLCHAIN=local"}, program, append([]string{"env", "-json"}, goSettings()...)...)
	if err != nil {
		return answer{}, err
	}
	var env struct{ GOPROXY, GOSUMDB, GOPRIVATE, GONOPROXY, GONOSUMDB, GOENV, GOROOT string }
	if json.Unmarshal(out, &env) != nil {
		return answer{}, errors.New("its settings are not JSON")
	}
	a := answer{Files: []string{env.GOENV, filepath.Join(env.GOROOT, "go.env")}}
	for line := range strings.Lines(h.read(a.Files[1])) {
		if list, ok := strings.CutPrefix(line, "GOPROXY="); ok {
			a.noteDefaults(strings.Split(strings.TrimSpace(list), ",")...)
		}
	}
	a.pass("GOPROXY", a.allowGoProxies(env.GOPROXY))
	a.pass("GOSUMDB", a.allowChecksumDB(env.GOSUMDB))
	// Without these, the names of private modules would go to the public servers.
	a.pass("GOPRIVATE", env.GOPRIVATE)
	a.pass("GONOPROXY", env.GONOPROXY)
	a.pass("GONOSUMDB", env.GONOSUMDB)
	return a, nil
}

// allowGoProxies returns the list without credentials. Its separators stay,
// since each says when to try the next entry.
func (a *answer) allowGoProxies(list string) string {
	var clean strings.Builder
	for list != "" {
		entry, separator := list, ""
		if i := strings.IndexAny(list, ",|"); i >= 0 {
			entry, separator = list[:i], list[i:i+1]
		}
		list = list[len(entry)+len(separator):]
		entry = strings.TrimSpace(entry)
		switch {
		case entry == "off" || entry == "direct":
			return clean.String() + entry // Go reads no further.
		case !strings.HasPrefix(entry, "file:"):
			entry = a.allow(withScheme(entry))
		}
		if entry != "" {
			clean.WriteString(entry + separator)
		}
	}
	return strings.TrimRight(clean.String(), ",|")
}

// allowChecksumDB reads "off" or "NAME[+KEY] [URL]", and returns it without credentials.
func (a *answer) allowChecksumDB(setting string) string {
	fields := strings.Fields(setting)
	switch {
	case len(fields) > 1:
		return strings.TrimSpace(fields[0] + " " + a.allow(withScheme(fields[1])))
	case len(fields) == 1 && fields[0] != "off":
		name, _, _ := strings.Cut(fields[0], "+")
		a.allow(withScheme(name))
	}
	return setting
}

func withScheme(address string) string {
	if strings.Contains(address, "://") {
		return address
	}
	return "https://" + address
}
