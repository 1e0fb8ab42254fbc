package registries

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// pipScript lets pip's own code merge its files, sections and variables. No pip
// command prints the result, or the host that serves the default index's files.
const pipScript = `
import sys
if sys.path[0] == "": del sys.path[0]
import json, os
from pip._internal.commands import create_command
from pip._internal.configuration import get_configuration_files
from pip._internal.models.index import PyPI as default
options, _ = create_command("install").parse_args([])
print(json.dumps({
    "Index": options.index_url, "ExtraIndexes": options.extra_index_urls, "NoIndex": bool(options.no_index),
    "FindLinks": options.find_links, "TrustedHosts": options.trusted_hosts,
    "DefaultIndex": default.simple_url, "DefaultFileHost": default.file_storage_domain,
    "Files": sum(get_configuration_files().values(), [os.environ.get("PIP_CONFIG_FILE", "")]),
}))
`

type pipSettings struct {
	Index, DefaultIndex, DefaultFileHost         string
	ExtraIndexes, FindLinks, TrustedHosts, Files []string
	NoIndex                                      bool
}

func pipTool() tool {
	heeds := func(name string) bool {
		return strings.HasPrefix(name, "PIP_") || strings.HasPrefix(name, "XDG_CONFIG_") || name == "PYENV_VERSION"
	}
	return tool{programs: []string{"pip", "pip3"}, heeds: heeds, ask: askPip, check: "pip config list"}
}

func askPip(ctx context.Context, h host, pip string) (answer, error) {
	python, err := pythonOf(h, pip)
	if err != nil {
		return answer{}, err
	}
	out, err := h.output(ctx, nil, python, "-E", "-c", pipScript)
	if err != nil {
		return answer{}, err
	}
	var s pipSettings
	if json.Unmarshal(out, &s) != nil {
		return answer{}, errors.New("its settings are not JSON")
	}
	a := answer{Files: s.Files}
	a.noteDefaults(s.DefaultIndex)
	if s.NoIndex {
		a.pass("PIP_NO_INDEX", "1")
	} else {
		a.allowPipIndexes(s)
	}
	a.pass("PIP_FIND_LINKS", a.allowAll(s.FindLinks...))
	a.pass("PIP_TRUSTED_HOST", strings.Join(s.TrustedHosts, " "))
	return a, nil
}

func (a *answer) allowPipIndexes(s pipSettings) {
	if index := a.allow(s.Index); index != s.DefaultIndex {
		a.pass("PIP_INDEX_URL", index)
	}
	a.pass("PIP_EXTRA_INDEX_URL", a.allowAll(s.ExtraIndexes...))
	var byDefault answer
	if byDefault.allow(s.DefaultIndex) != "" && slices.Contains(a.Rules, byDefault.Rules[0]) {
		a.allow(withScheme(s.DefaultFileHost))
	}
}

// pythonOf returns the interpreter on pip's #! line. Where pip is a shim or a
// launcher, it is the one beside it, or else on PATH.
func pythonOf(h host, pip string) (string, error) {
	if path := interpreterOf(pip); strings.HasPrefix(filepath.Base(path), "py") {
		return h.find(filepath.Dir(path), filepath.Base(path))
	}
	return h.find(filepath.Dir(pip)+string(os.PathListSeparator)+h.getenv("PATH"), "python3", "python")
}

func interpreterOf(script string) string {
	file, err := os.Open(script)
	if err != nil {
		return ""
	}
	defer file.Close()
	line, _ := bufio.NewReader(file).ReadSlice('\n')
	if command, ok := strings.CutPrefix(string(line), "#!"); ok {
		path, _, _ := strings.Cut(strings.TrimSpace(command), " ")
		return path
	}
	return ""
}
