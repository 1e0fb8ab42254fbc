package ui

import (
	"bytes"
	"io"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/parallel-cc/parallel-cc/core/advice"
)

// JSONStream writes a document whose first field is a string of any length. What
// is written to it becomes that string, and EndJSON adds the other fields.
type JSONStream struct {
	out   io.Writer
	field string
	begun bool
	// partial is the start of a character whose other bytes are yet to come.
	partial []byte
	encoded bytes.Buffer
}

// NewJSONStream returns a stream that has written nothing yet.
func NewJSONStream(out io.Writer, field string) *JSONStream {
	return &JSONStream{out: out, field: field}
}

// Begun reports whether part of the document is out.
func (s *JSONStream) Begun() bool { return s.begun }

func (s *JSONStream) Write(p []byte) (int, error) {
	text := slices.Concat(s.partial, p)
	whole := len(text)
	for i := max(whole-utf8.UTFMax+1, 0); i < whole; i++ {
		if utf8.RuneStart(text[i]) && !utf8.FullRune(text[i:]) {
			whole = i
		}
	}
	if err := s.add(text[:whole]); err != nil {
		return 0, err
	}
	s.partial = text[whole:]
	return len(p), nil
}

// add writes more of the string.
func (s *JSONStream) add(text []byte) error {
	if !s.begun {
		s.begun = true
		if err := s.write([]byte("{\n  " + strconv.Quote(s.field) + `: "`)); err != nil {
			return err
		}
	}
	s.encoded.Reset()
	if err := WriteJSON(&s.encoded, string(text)); err != nil {
		return err
	}
	quoted := bytes.TrimSpace(s.encoded.Bytes())
	return s.write(quoted[1 : len(quoted)-1])
}

func (s *JSONStream) write(p []byte) error {
	if _, err := s.out.Write(p); err != nil {
		return advice.Wrap(err, "cannot write the JSON", "Check where the output goes.")
	}
	return nil
}

// EndJSON completes a stream's document with the fields of rest, a struct that has at least one.
func EndJSON[T any](s *JSONStream, rest T) error {
	if err := s.add(s.partial); err != nil {
		return err
	}
	s.encoded.Reset()
	if err := WriteJSON(&s.encoded, rest); err != nil {
		return err
	}
	return s.write(append([]byte(`",`), s.encoded.Bytes()[len("{"):]...))
}
