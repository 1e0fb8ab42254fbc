// Package atomicfile replaces a file in one step, so that a reader finds all of
// the old content or all of the new.
package atomicfile

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// DraftPrefix starts the name of what a killed writer leaves beside the file.
const DraftPrefix = ".tmp-"

// Write replaces the file at path, whose folder must exist.
func Write(path string, mode fs.FileMode, content io.Reader) error {
	draft := filepath.Join(filepath.Dir(path), DraftPrefix+rand.Text())
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft)
	}
	return err
}

// WritePrivate is Write for a file that only the user may read.
func WritePrivate(path string, data []byte) error {
	return Write(path, 0o600, bytes.NewReader(data))
}
