package repo

import (
	"errors"
	"strings"
)

// Setting is one line of git configuration. In Key, the section and the name are in lower case.
type Setting struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	Scope Scope  `json:"-"`
}

// Scope is whose setting it is.
type Scope int

// The scopes. Local is the repository's own files.
const (
	Global Scope = iota
	System
	Local
)

var errSyntax = errors.New("not valid git configuration")

// Parse reads the text of one configuration file. With an error it returns the settings so far.
func Parse(text string) ([]Setting, error) {
	var (
		settings []Setting
		section  string
		ok       bool
	)
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	for {
		switch text = strings.TrimLeft(text, " \t\r\n"); {
		case text == "":
			return settings, nil
		case text[0] == '#' || text[0] == ';':
			_, text, _ = strings.Cut(text, "\n")
		case text[0] == '[':
			if section, text, ok = parseSection(text[1:]); !ok {
				return settings, errSyntax
			}
		default:
			var setting Setting
			if setting, text, ok = parseSetting(text); !ok {
				return settings, errSyntax
			}
			settings = append(settings, Setting{Key: section + "." + setting.Key, Value: setting.Value})
		}
	}
}

func cutName(text, extra string) (name, rest string) {
	rest = strings.TrimLeft(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"+extra)
	return strings.ToLower(text[:len(text)-len(rest)]), strings.TrimLeft(rest, " \t")
}

func parseSection(text string) (section, rest string, ok bool) {
	section, text = cutName(text, ".")
	if text, ok = strings.CutPrefix(text, `"`); !ok {
		rest, ok = strings.CutPrefix(text, "]")
		return section, rest, ok
	}
	name := []byte(section + ".")
	for i := 0; i < len(text)-1 && text[i] != '\n'; i++ {
		switch text[i] {
		case '"':
			rest, ok = strings.CutPrefix(text[i+1:], "]")
			return string(name), rest, ok
		case '\\':
			i++
		}
		name = append(name, text[i])
	}
	return "", "", false
}

func parseSetting(text string) (setting Setting, rest string, ok bool) {
	setting.Key, text = cutName(text, "")
	if text, ok = strings.CutPrefix(text, "="); !ok {
		setting.Value = "true"
		return setting, text, setting.Key != "" && (text == "" || text[0] == '\n')
	}
	setting.Value, rest, ok = parseValue(text)
	return setting, rest, ok && setting.Key != ""
}

func parseValue(text string) (value, rest string, ok bool) {
	var out, spaces []byte
	quoted := false
	for ; text != "" && text[0] != '\n'; text = text[1:] {
		c := text[0]
		if !quoted && (c == '#' || c == ';') {
			break
		}
		if !quoted && (c == ' ' || c == '\t' || c == '\r') {
			if len(out) > 0 {
				spaces = append(spaces, c)
			}
			continue
		}
		out, spaces = append(out, spaces...), nil
		switch {
		case c == '"':
			quoted = !quoted
		case c != '\\':
			out = append(out, c)
		case len(text) > 1:
			text = text[1:]
			if at := strings.IndexByte(`ntb\"`, text[0]); at >= 0 {
				out = append(out, "\n\t\b\\\""[at])
			} else if text[0] != '\n' {
				return "", "", false
			}
		}
	}
	return string(out), text, !quoted
}

// Format returns the text of a configuration file with these settings.
func Format(settings []Setting) string {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\x00", "")
	var text strings.Builder
	for _, s := range settings {
		first, last := strings.IndexByte(s.Key, '.'), strings.LastIndexByte(s.Key, '.')
		text.WriteString("[" + s.Key[:first])
		if first < last {
			text.WriteString(` "` + quote.Replace(s.Key[first+1:last]) + `"`)
		}
		text.WriteString("]\n\t" + s.Key[last+1:] + ` = "` + quote.Replace(s.Value) + "\"\n")
	}
	return text.String()
}

// Shape returns the key with "*" for its subsection, as in remote.*.url.
func (s Setting) Shape() string {
	first, last := strings.IndexByte(s.Key, '.'), strings.LastIndexByte(s.Key, '.')
	if first == last {
		return s.Key
	}
	return s.Key[:first] + ".*" + s.Key[last:]
}

// SettingOf reads a setting in the form key=value.
func SettingOf(text string) Setting {
	key, value, _ := strings.Cut(text, "=")
	return Setting{Key: key, Value: value}
}
