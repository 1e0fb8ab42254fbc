// Package textfile reads text as people save it, whatever the editor or system.
package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/parallel-cc/parallel-cc/core/advice"
)

const (
	byteOrderMark = "\uFEFF"
	saveAsUTF8    = "Save the file as UTF-8."
	// sampleSize is how much of a text is looked at to tell its encoding.
	sampleSize = 1024
)

// Decode turns UTF-16 into UTF-8 and drops a byte-order mark. Any other bytes
// are returned as they are.
func Decode(data []byte) ([]byte, error) {
	text, err := decoder(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(text)
}

// CheckLine refuses a decoded line that is not text. Guessing at a legacy code
// page would garble it unnoticed.
func CheckLine(line []byte) error {
	switch {
	case !utf8.Valid(line):
		return advice.New("the text is not UTF-8", saveAsUTF8)
	case bytes.IndexByte(line, 0) >= 0:
		return advice.New("the text holds a zero byte, so it is binary or in an unknown encoding", saveAsUTF8)
	}
	return nil
}

// decoder is Decode for a stream.
func decoder(r io.Reader) (io.Reader, error) {
	buffered := bufio.NewReaderSize(r, sampleSize)
	sample, err := buffered.Peek(sampleSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	starts := func(mark string) bool { return bytes.HasPrefix(sample, []byte(mark)) }
	utf16 := func(order unicode.Endianness) io.Reader {
		return unicode.UTF16(order, unicode.UseBOM).NewDecoder().Reader(buffered)
	}
	switch {
	case starts(byteOrderMark):
		_, err := buffered.Discard(len(byteOrderMark))
		return buffered, err
	case starts("\xff\xfe\x00\x00"), starts("\x00\x00\xfe\xff"):
		return nil, advice.New("the text is UTF-32", saveAsUTF8)
	case starts("\xff\xfe"), mostlyLatinUTF16(sample, 1):
		return utf16(unicode.LittleEndian), nil
	case starts("\xfe\xff"), mostlyLatinUTF16(sample, 0):
		return utf16(unicode.BigEndian), nil
	}
	return buffered, nil
}

// mostlyLatinUTF16 reports whether most byte pairs have a zero at offset high
// alone. A stray zero byte in other text is not enough.
func mostlyLatinUTF16(sample []byte, high int) bool {
	if len(sample)%2 != 0 {
		return false
	}
	latin := 0
	for i := 0; i < len(sample); i += 2 {
		if sample[i+high] == 0 && sample[i+1-high] != 0 {
			latin++
		}
	}
	return latin > len(sample)/4
}
