package schema

import (
	"slices"
	"strings"
)

const sourceDefault = "default"

// Value is one piece of text that a user wrote.
type Value struct {
	// Name is set for the values of a ByName key.
	Name string
	Text string
	// Source is file:line, a variable, a flag or "default".
	Source string
	Base   Base
	// Rank is the position of the value's layer in a Stack; a higher one wins.
	Rank int
}

// Entry is what one source states about one key. An entry with no values is an
// empty list, and replaces a lower list like any other.
type Entry struct {
	Source string
	Values []Value
}

// NewEntry returns an entry whose values all come from source.
func NewEntry(source string, texts ...string) Entry {
	entry := Entry{Source: source}
	for _, text := range texts {
		entry.Values = append(entry.Values, Value{Text: text, Source: source})
	}
	return entry
}

// Layer holds entries by the name of their key.
type Layer map[string]Entry

// States reports whether the key was set by anything but its default.
func (l Layer) States(name string) bool {
	entry, found := l[name]
	return found && entry.Source != sourceDefault
}

// SetBase records where the paths among the layer's values start.
func (l Layer) SetBase(base Base) {
	for _, entry := range l {
		for i := range entry.Values {
			entry.Values[i].Base = base
		}
	}
}

// Stack merges layers, from the lowest up.
type Stack struct {
	// Merged has an entry for every key.
	Merged Layer
	keys   []Key
	height int
}

// NewStack starts with the keys' defaults.
func NewStack(keys []Key) *Stack {
	s := &Stack{keys: keys, Merged: make(Layer, len(keys))}
	for _, k := range keys {
		s.Merged[k.Name] = NewEntry(sourceDefault, k.Default...)
	}
	return s
}

// Push puts the layer of a file or of the variables on top.
func (s *Stack) Push(top Layer, base Base) { s.push(top, base, false) }

// PushFlags is Push, except that the layer's Grants add to the lower ones.
func (s *Stack) PushFlags(top Layer, base Base) { s.push(top, base, true) }

func (s *Stack) push(top Layer, base Base, grantsAdd bool) {
	s.height++
	top.SetBase(base)
	for _, k := range s.keys {
		higher, stated := top[k.Name]
		if !stated {
			continue
		}
		for i := range higher.Values {
			higher.Values[i].Rank = s.height
		}
		lower := s.Merged[k.Name].Values
		switch {
		case k.Merge == StickyBool && len(lower) > 0 && strings.EqualFold(lower[0].Text, "true"):
			continue
		case k.Merge == Denials, k.Merge == Grants && grantsAdd:
			higher.Values = slices.Concat(lower, higher.Values)
		case k.Merge == ByName:
			higher.Values = lastOfEachName(slices.Concat(lower, higher.Values))
		}
		s.Merged[k.Name] = higher
	}
}

func lastOfEachName(values []Value) []Value {
	last := make(map[string]int, len(values))
	for i, v := range values {
		last[v.Name] = i
	}
	var kept []Value
	for i, v := range values {
		if last[v.Name] == i {
			kept = append(kept, v)
		}
	}
	return kept
}
