package schema

import (
	"strconv"
	"strings"
	"unicode"
)

// Hidden is shown in place of a private value.
const Hidden = "(hidden)"

// Setting is one value and where it came from. A list has one for each item,
// and an unset key or an empty list has one with no value.
type Setting struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	// Source is file:line, a variable, a flag or "default".
	Source string `json:"source"`
}

// Review checks a layer and lists it for someone who is asked to trust it. It fills no field.
func Review(keys []Key, layer Layer) ([]Setting, error) {
	return evaluate(keys, layer, ReviewOnly, func(Parsed) {})
}

// Apply checks a layer, fills the fields that the keys are bound to, and lists
// the layer with every private value hidden.
func Apply(keys []Key, layer Layer) ([]Setting, error) {
	return evaluate(keys, layer, Public, func(p Parsed) { p.Store() })
}

func evaluate(keys []Key, layer Layer, show Privacy, use func(Parsed)) (settings []Setting, err error) {
	type item struct{ key, shown string }
	seen := map[item]bool{}
	for _, k := range keys {
		entry, stated := layer[k.Name]
		if stated && len(entry.Values) == 0 && !k.NoFile {
			settings = append(settings, Setting{Key: k.Name, Value: k.Assumed, Source: entry.Source})
		}
		for _, v := range entry.Values {
			parsed, err := k.check(v)
			if err != nil {
				return nil, err
			}
			if k.IsList() && !k.Verbatim {
				if seen[item{k.Name, parsed.Shown}] {
					continue
				}
				seen[item{k.Name, parsed.Shown}] = true
			}
			setting := Setting{Key: k.Name, Value: Printable(parsed.Shown), Source: v.Source}
			if v.Name != "" {
				setting.Key += "." + v.Name
			}
			if k.Privacy > show {
				setting.Value = Hidden
			}
			settings = append(settings, setting)
			use(parsed)
		}
	}
	return settings, nil
}

// Printable quotes text that could otherwise hide a part of itself on a terminal.
func Printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
