package config

import (
	"slices"
	"strings"
	"unicode"

	"github.com/parallel-cc/parallel-cc/core/advice"
)

const (
	sourceDefault = "default"
	// maxValue keeps a stray blob out of parsers and messages.
	maxValue    = 4096
	backslashes = `In a quoted string a backslash starts an escape. Write C:/Users or C:\\Users.`
)

// value is one piece of text that a user wrote.
type value struct {
	// name is set for the entries of a byName key.
	name string
	text string
	// source is file:line, a variable, a flag or sourceDefault.
	source string
	// dir is where a relative path starts.
	dir string
	// rank is the height of the value's layer.
	rank int
}

// statement is what one source says about one key. An empty list is a
// statement too, as it replaces a lower one.
type statement struct {
	source string
	values []value
}

// layer holds one source's statements by the name of their key.
type layer map[string]statement

func says(source string, texts ...string) statement {
	s := statement{source: source}
	for _, text := range texts {
		s.values = append(s.values, value{text: text, source: source})
	}
	return s
}

// stack merges layers, from the lowest up.
type stack struct {
	keys   []key
	merged layer
	height int
}

func newStack(keys []key) *stack {
	s := &stack{keys: keys, merged: make(layer, len(keys))}
	for _, k := range keys {
		s.merged[k.name] = says(sourceDefault, k.defaults...)
	}
	return s
}

// push puts a layer on top. Its relative paths start at dir.
func (s *stack) push(top layer, dir string, grantsAdd bool) {
	s.height++
	for _, k := range s.keys {
		higher, stated := top[k.name]
		if !stated {
			continue
		}
		for i := range higher.values {
			higher.values[i].dir, higher.values[i].rank = dir, s.height
		}
		lower := s.merged[k.name].values
		switch {
		case k.merge == latch && strings.EqualFold(lower[0].text, "true"):
			continue
		case k.merge == denials, k.merge == grants && grantsAdd:
			higher.values = slices.Concat(lower, higher.values)
		case k.merge == byName:
			higher.values = lastOfEachName(slices.Concat(lower, higher.values))
		}
		s.merged[k.name] = higher
	}
}

func (s *stack) stated(name string) bool { return s.merged[name].source != sourceDefault }

func lastOfEachName(values []value) []value {
	last := make(map[string]int, len(values))
	for i, v := range values {
		last[v.name] = i
	}
	var kept []value
	for i, v := range values {
		if last[v.name] == i {
			kept = append(kept, v)
		}
	}
	return kept
}

// parsed is a value that has passed its checks.
type parsed struct {
	// shown is the value in its canonical spelling.
	shown string
	// store puts it into the Config.
	store func()
}

// parser checks a value, and changes nothing.
type parser func(value) (parsed, error)

// reader returns the typed form of a value and its canonical spelling.
type reader[T any] func(value) (T, string, error)

func storing[T any](read reader[T], store func(T)) parser {
	return func(v value) (parsed, error) {
		typed, shown, err := read(v)
		return parsed{shown, func() { store(typed) }}, err
	}
}

func into[T any](field *T, read reader[T]) parser {
	return storing(read, func(typed T) { *field = typed })
}

func onto[T any](field *[]T, read reader[T]) parser {
	return storing(read, func(typed T) { *field = append(*field, typed) })
}

// shownOnly is for what Settings lists, but no field of Config holds.
func shownOnly(read reader[string]) parser { return storing(read, func(string) {}) }

// check parses v, and says in an error where it was written.
func (k key) check(v value) (p parsed, err error) {
	switch {
	case strings.ContainsRune(v.text, 0):
		err = advice.New("the value holds a zero byte", "Remove it.")
	case k.verbatim:
	case strings.TrimSpace(v.text) == "" && k.merge != byName:
		err = advice.New("the value is empty", "Give a value, or leave the setting out.")
	case len(v.text) > maxValue:
		err = advice.New("the value is over 4,096 bytes long", "Give one short value.")
	case strings.ContainsFunc(v.text, unicode.IsControl):
		err = advice.New("the value holds a control character, such as a tab or a line break", backslashes)
	}
	if err == nil {
		p, err = k.parse(v)
	}
	if err == nil {
		return p, nil
	}
	where := v.source
	if where != k.flag.name && !slices.Contains(k.variables, where) {
		where += ": " + k.name
	}
	return parsed{}, advice.Wrap(err, where, "")
}
