package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/textfile"
	"github.com/parallel-cc/parallel-cc/core/advice"
)

const (
	maxFileSize = 1 << 20
	maxDepth    = 32
)

// format says which kinds of file a caller takes.
type format int

const (
	configFormat format = iota // HCL, or the earlier tool's JSON
	srtFormat                  // srt's JSON
	jsonFormat                 // either JSON
	anyFormat
)

// document is a file whose every value has passed its checks, even those that
// a higher layer will replace.
type document struct {
	path    string
	layer   layer
	notices []string
	// grants describes layer to someone who is asked to trust it.
	grants []Setting
}

func (d *document) at(line int) string { return fmt.Sprintf("%s:%d", d.path, line) }

func (d *document) errorAt(line int, what, hint string) error {
	return advice.New(d.at(line)+": "+what, hint)
}

func (d *document) tooDeep(line int) error {
	return d.errorAt(line, "the file is nested over the limit of 32 levels", "Look for brackets that are never closed. No setting needs more than five levels.")
}

func (d *document) tooManyTokens(line int) error {
	return d.errorAt(line, "the file is over the limit of 100,000 words and signs", "Wildcards and globs shorten long lists.")
}

func (d *document) unclosedComment(line int) error {
	return d.errorAt(line, "a comment is never closed", "End it with */.")
}

func (d *document) repeated(line int, name string, first int) error {
	return d.errorAt(line, fmt.Sprintf("%.80q is already given on line %d", name, first), "Merge the two into one.")
}

// value returns text, as written on line, as a value of k.
func (d *document) value(k key, text string, line int) value {
	if !k.verbatim {
		text = strings.Trim(text, " \u00a0")
	}
	return value{text: text, source: d.at(line)}
}

// agreeToE2B records that the file has a block for the cloud provider.
func (d *document) agreeToE2B(line int) {
	d.layer[keyE2BBlock] = says(d.at(line), "auto may send files to E2B")
}

// present is true for a dangling link or an unreadable folder too, so that
// reading fails rather than the defaults apply.
func present(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// readFile returns the bytes of a regular file within the size limit. It never waits on a pipe.
func readFile(path string) ([]byte, error) {
	unreadable := func(err error) error {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		return advice.Wrap(err, "cannot read "+path, "Check the path and its permissions. `parallel-cc config init` writes a new config file.")
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, unreadable(err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, unreadable(err)
	}
	if !info.Mode().IsRegular() {
		return nil, advice.New(path+" is not a regular file", "Put the settings in a plain file. A folder, pipe or device is not read.")
	}
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, unreadable(err)
	}
	if len(data) > maxFileSize {
		return nil, advice.New(path+" is over the limit of 1 MiB", "Check that it is the right file. Wildcards and globs shorten long lists.")
	}
	return data, nil
}

func (l *loader) open(path string, accept format) (*document, error) {
	path = absolute(path, l.in.Cwd, l.in.Home)
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return l.parse(path, data, accept)
}

func (l *loader) parse(path string, data []byte, accept format) (*document, error) {
	doc := &document{path: path, layer: layer{}}
	text, err := doc.decode(data)
	if err != nil {
		return nil, err
	}
	switch {
	case opensJSON(text) || strings.EqualFold(filepath.Ext(path), ".json"):
		err = doc.readJSON(text, l.keys, accept)
	case accept == srtFormat || accept == jsonFormat:
		err = advice.New(path+" is not JSON", "Give a JSON file here. --config takes HCL as it is.")
	default:
		err = doc.readHCL(text, l.keys)
	}
	if err != nil {
		return nil, err
	}
	for _, s := range doc.layer {
		for i := range s.values {
			s.values[i].dir = l.in.Workspace
		}
	}
	if doc.grants, _, err = evaluate(l.keys, doc.layer, reviewOnly); err != nil {
		return nil, err
	}
	return doc, settleVariables(maps.Clone(doc.layer))
}

// decode returns the file as UTF-8 in which every line ends with LF.
func (d *document) decode(data []byte) ([]byte, error) {
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, advice.Wrap(err, d.path, "")
	}
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	if text = bytes.TrimRight(text, " \t\n"); len(text) == 0 {
		// A failed download or redirection leaves an empty file behind.
		return nil, advice.New(d.path+" is empty", "Put settings in it, or stop using it. A file with just a comment means the defaults.")
	}
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("```")) {
		return nil, advice.New(d.path+" starts with a Markdown code fence", "Remove the lines of ``` at its start and end.")
	}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if err := textfile.CheckLine(line); err != nil {
			return nil, advice.Wrap(err, d.at(number), "")
		}
	}
	return append(text, '\n'), nil
}
