package schema

import (
	"strings"

	"github.com/parallel-cc/parallel-cc/core/hostexec"
)

// Getenv returns a variable's trimmed text, so a blank variable is the same as an unset one.
func Getenv(environ []string, name string) string {
	return strings.TrimSpace(hostexec.Getenv(environ, name))
}

// EnvLayer returns what the variables state about the keys.
func EnvLayer(keys []Key, environ []string) Layer {
	layer := Layer{}
	for _, k := range keys {
		for _, name := range k.Env {
			if texts := k.envTexts(Getenv(environ, name)); len(texts) > 0 {
				layer[k.Name] = NewEntry(name, texts...)
				break
			}
		}
	}
	return layer
}

func (k Key) envTexts(text string) []string {
	switch {
	case text == "":
		return nil
	case k.IsList():
		return SplitList(text)
	case k.FromEnv != nil:
		return List(k.FromEnv(text))
	}
	return List(text)
}
