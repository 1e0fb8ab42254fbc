package config

import (
	"slices"
	"strings"
)

// flag is a key's flag, with what was typed for it.
type flag struct {
	name   string
	values []value
}

func listFlag(name string, typed []string) flag { return flag{name, says(name, typed...).values} }

func oneFlag(name, typed string) flag {
	if typed == "" {
		return flag{name: name}
	}
	return listFlag(name, list(strings.TrimSpace(typed)))
}

func switchFlag(name string, given bool, means string) flag {
	if !given {
		return flag{name: name}
	}
	return oneFlag(name, means)
}

// commaFlag is for values that never hold a comma, so that one can only part them.
func commaFlag(name string, typed ...string) flag {
	return listFlag(name, splitList(strings.Join(typed, ",")))
}

// splitList parts text at commas and line breaks, and drops empty items.
func splitList(text string) []string {
	var items []string
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' }) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// envFlags parts --env NAME from --env NAME=VALUE. The last use of a name counts.
func envFlags(typed []string) (passed, set flag) {
	const env = "--env"
	passed.name, set.name = env, env
	for _, entry := range typed {
		name, text, hasValue := strings.Cut(entry, "=")
		set.values = slices.DeleteFunc(set.values, func(v value) bool { return v.name == name })
		if hasValue {
			set.values = append(set.values, value{name: name, text: text, source: env})
		} else {
			passed.values = append(passed.values, value{text: name, source: env})
		}
	}
	return passed, set
}

// secretFlag gathers the hosts of a name that is given more than once.
func secretFlag(typed []string) flag {
	secrets := flag{name: "--secret"}
	for _, entry := range typed {
		name, hosts, _ := strings.Cut(entry, "=")
		if i := slices.IndexFunc(secrets.values, func(v value) bool { return v.name == name }); i >= 0 {
			secrets.values[i].text += "," + hosts
		} else {
			secrets.values = append(secrets.values, value{name: name, text: hosts, source: secrets.name})
		}
	}
	return secrets
}

func flagLayer(keys []key) layer {
	flags := layer{}
	for _, k := range keys {
		if len(k.flag.values) > 0 {
			flags[k.name] = statement{k.flag.name, k.flag.values}
		}
	}
	return flags
}
