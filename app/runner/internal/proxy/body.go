package proxy

import (
	"io"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// framing says where a body ends: after so many bytes, or as one of the constants.
type framing int64

const (
	chunked    framing = -1
	untilClose framing = -2
)

// passBody copies one body byte for byte, each part as soon as it arrives.
func passBody(dst io.Writer, src *stream, body framing) error {
	switch body {
	case chunked:
		return passChunks(dst, src)
	case untilClose:
		_, err := io.Copy(dst, readerFunc(src.Read))
		return err
	default:
		return passExactly(dst, src, int64(body))
	}
}

func passExactly(dst io.Writer, src *stream, size int64) error {
	for size > 0 {
		n, err := passBuffered(dst, src, size)
		if err != nil {
			return err
		}
		size -= n
	}
	return nil
}

func passChunks(dst io.Writer, src *stream) error {
	for {
		var size uint64
		err := passLine(dst, src, func(line string) bool {
			digits, _, _ := strings.Cut(line, ";")
			var err error
			size, err = strconv.ParseUint(strings.TrimRight(digits, " \t"), 16, 62)
			return err == nil && len(digits) <= 16 && httpguts.ValidHeaderFieldValue(line)
		})
		if err != nil {
			return err
		}
		if size == 0 {
			return passTrailers(dst, src)
		}
		if err := passExactly(dst, src, int64(size)); err != nil {
			return err
		}
		if err := passLine(dst, src, func(line string) bool { return line == "" }); err != nil {
			return err
		}
	}
}

func passTrailers(dst io.Writer, src *stream) error {
	for ended := false; !ended; {
		err := passLine(dst, src, func(line string) bool {
			_, isField := parseField(line)
			ended = line == ""
			return isField || ended
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// passLine copies a line that ends in CRLF, unless accept refuses it.
func passLine(dst io.Writer, src *stream, accept func(line string) bool) error {
	raw, err := src.in.ReadSlice('\n')
	if err != nil {
		return err
	}
	if line, found := strings.CutSuffix(string(raw), "\r\n"); !found || !accept(line) {
		return errMalformed
	}
	_, err = dst.Write(raw)
	return err
}
