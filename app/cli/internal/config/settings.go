package config

import (
	"strconv"
	"strings"
	"unicode"
)

const hidden = "(hidden)"

// Setting is one value and where it came from. A list has one for each item,
// and an unset key or an empty list has one with no value.
type Setting struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	// Source is file:line, a variable, a flag or "default".
	Source string `json:"source"`
}

// Settings lists every effective value. It shows no credential, and no value
// of a variable that is meant for the command.
func (c *Config) Settings() []Setting { return c.settings }

// evaluate checks what l states and describes it, hiding values that are more
// private than show. Calling the stores fills the Config that keys are bound to.
func evaluate(keys []key, l layer, show privacy) (settings []Setting, stores []func(), err error) {
	type item struct{ key, shown string }
	seen := map[item]bool{}
	for _, k := range keys {
		s, stated := l[k.name]
		if stated && len(s.values) == 0 && !k.noFile {
			settings = append(settings, Setting{Key: k.name, Value: k.assumed, Source: s.source})
		}
		for _, v := range s.values {
			p, err := k.check(v)
			if err != nil {
				return nil, nil, err
			}
			if k.isList() && !k.verbatim {
				if seen[item{k.name, p.shown}] {
					continue
				}
				seen[item{k.name, p.shown}] = true
			}
			setting := Setting{Key: k.name, Value: printable(p.shown), Source: v.source}
			if v.name != "" {
				setting.Key += "." + v.name
			}
			if k.privacy > show {
				setting.Value = hidden
			}
			settings, stores = append(settings, setting), append(stores, p.store)
		}
	}
	return settings, stores, nil
}

// printable quotes text that could otherwise hide a part of itself on a terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
