package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/config/configfile"
	"github.com/parallel-cc/parallel-cc/core/advice"
)

// Init writes a file that shows every setting and changes none. It never overwrites.
func Init(path string, in Input) error {
	if earlier := filepath.Join(filepath.Dir(path), earlierFile); filepath.Base(path) == UserFile && !configfile.Exists(path) && configfile.Exists(earlier) {
		return advice.New(fmt.Sprintf("a new %s would switch off the settings in %s", UserFile, earlier),
			fmt.Sprintf("Convert them instead: parallel-cc config import %s > %s", earlier, path))
	}
	const hint = "Check that you can write to that folder."
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return advice.Wrap(err, "cannot write "+path, hint)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return advice.New(path+" already exists", "Edit it, or move it away first.")
	}
	if err == nil {
		_, err = file.WriteString(configfile.Starter(Keys(in)))
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return advice.Wrap(err, "cannot write "+path, hint)
	}
	return nil
}
