package config

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/parallel-cc/parallel-cc/app/internal/atomicfile"
	"github.com/parallel-cc/parallel-cc/app/runner"
	"github.com/parallel-cc/parallel-cc/core/advice"
)

const trustFormat = 1

// trustRecord says that the user accepted one content at one path. Each path
// has a file of its own, replaced atomically, so writers need no lock.
type trustRecord struct {
	FormatVersion int    `json:"formatVersion"`
	Path          string `json:"path"`
	SHA256        string `json:"sha256"`
}

// Project is a workspace's config file, as it was when it was read.
type Project struct {
	Path string `json:"path"`
	// Grants is everything that the file sets, in full but for an api_key.
	Grants  []Setting `json:"grants"`
	Trusted bool      `json:"trusted"`

	data       []byte
	record     trustRecord
	recordPath string
	// changed is true when other content was trusted at this path.
	changed bool
}

// Review reads and checks the workspace's file, so that the user can decide on it.
func Review(in Input) (*Project, error) {
	l := newLoader(in)
	if !present(l.projectPath()) {
		return nil, advice.New("there is no "+ProjectFile+" in "+l.in.Workspace, "Run this in the project whose file you mean to trust.")
	}
	project, err := l.readProject()
	if err != nil {
		return nil, err
	}
	doc, err := l.parse(project.Path, project.data, configFormat)
	if err != nil {
		return nil, err
	}
	project.Grants = doc.grants
	return project, nil
}

// Trust accepts the bytes that Review read, whatever the file holds by now.
func (p *Project) Trust() error {
	data, err := json.Marshal(p.record)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(p.recordPath), 0o700)
	}
	if err == nil {
		err = atomicfile.WritePrivate(p.recordPath, append(data, '\n'))
	}
	if err != nil {
		return advice.Wrap(err, "cannot record the trust in "+p.Path, "Check that you can write to "+filepath.Dir(p.recordPath)+".")
	}
	p.Trusted = true
	return nil
}

func (l *loader) projectPath() string { return filepath.Join(l.in.Workspace, ProjectFile) }

// trustedProject parses the very bytes whose hash it has checked, and no others.
func (l *loader) trustedProject() (*document, error) {
	const hint = "Run `parallel-cc config trust` in that folder to see what it grants and accept it, or pass --config FILE to use another file."
	project, err := l.readProject()
	switch {
	case err != nil:
		return nil, err
	case project.changed:
		return nil, advice.New(project.Path+" has changed since it was trusted", hint)
	case !project.Trusted:
		return nil, advice.New(project.Path+" is not trusted yet", hint)
	}
	return l.parse(project.Path, project.data, configFormat)
}

func (l *loader) readProject() (*Project, error) {
	state, err := runner.StateDir(l.in.Environ, l.in.Home)
	if err != nil {
		return nil, err
	}
	p := &Project{Path: l.projectPath()}
	if p.data, err = readFile(p.Path); err != nil {
		return nil, err
	}
	// Only the folder is resolved: a link to a trusted file must not carry
	// that trust into another project.
	dir, err := filepath.EvalSymlinks(l.in.Workspace)
	if err != nil {
		return nil, advice.Wrap(err, "cannot locate the workspace", "Check the path and its permissions.")
	}
	p.lookUp(state, filepath.Join(dir, ProjectFile))
	return p, nil
}

// lookUp compares the content with what was trusted at realPath.
func (p *Project) lookUp(state, realPath string) {
	p.record = trustRecord{trustFormat, realPath, digest(p.data)}
	p.recordPath = filepath.Join(state, "trust", digest([]byte(realPath))+".json")

	stored := readTrust(p.recordPath)
	p.Trusted = stored == p.record
	p.changed = stored.Path == realPath && stored.SHA256 != p.record.SHA256
}

// readTrust takes a missing or damaged record for no trust.
func readTrust(path string) trustRecord {
	var record trustRecord
	if data, err := readFile(path); err != nil || json.Unmarshal(data, &record) != nil {
		return trustRecord{}
	}
	return record
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
