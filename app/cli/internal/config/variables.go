package config

import (
	"strings"

	"github.com/parallel-cc/parallel-cc/core/hostexec"
)

// variable returns a setting's text. A blank variable is the same as an unset one.
func variable(environ []string, name string) string {
	text, _ := hostexec.LookupEnv(environ, name)
	return strings.TrimSpace(text)
}

func variableLayer(keys []key, environ []string) layer {
	variables := layer{}
	for _, k := range keys {
		for _, name := range k.variables {
			if texts := k.readVariable(variable(environ, name)); len(texts) > 0 {
				variables[k.name] = says(name, texts...)
				break
			}
		}
	}
	return variables
}

func (k key) readVariable(text string) []string {
	switch {
	case text == "":
		return nil
	case k.isList():
		return splitList(text)
	case k.name == keyE2BTime:
		return list(bareAsMinutes(text))
	}
	return list(text)
}
