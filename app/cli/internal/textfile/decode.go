// Package textfile reads text as people save it, whatever the editor or system.
package textfile

import (
	"bytes"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/parallel-cc/parallel-cc/core/advice"
)

const (
	byteOrderMark = "\uFEFF"
	saveAsUTF8    = "Save the file as UTF-8."
)

// Decode turns UTF-16 that has a byte-order mark into UTF-8, and drops the
// mark. Any other bytes are returned as they are.
func Decode(data []byte) ([]byte, error) { return io.ReadAll(decoder(bytes.NewReader(data))) }

// decoder is Decode for a stream.
func decoder(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// CheckLine refuses a decoded line that is not text. Guessing at a legacy code
// page would garble it unnoticed.
func CheckLine(line []byte) error {
	switch {
	case !utf8.Valid(line):
		return advice.New("the text is not UTF-8", saveAsUTF8)
	case bytes.IndexByte(line, 0) >= 0:
		return zeroByteError()
	}
	return nil
}

func zeroByteError() error {
	return advice.New("the text holds a zero byte, so it is UTF-16 without a byte-order mark, UTF-32 or binary", saveAsUTF8)
}
