// Package trust remembers which content of a project's config file the user has accepted.
package trust

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/config/configfile"
	"github.com/parallel-cc/parallel-cc/app/internal/atomicfile"
	"github.com/parallel-cc/parallel-cc/core/advice"
)

const formatVersion = 1

// record says that the user accepted one content at one path. Each path has a
// file of its own, replaced atomically, so writers need no lock.
type record struct {
	FormatVersion int    `json:"formatVersion"`
	Path          string `json:"path"`
	SHA256        string `json:"sha256"`
}

// Status is what is known of one content at one path.
type Status struct {
	Trusted bool
	// Changed is true when other content was trusted at this path.
	Changed bool

	record     record
	recordPath string
}

// LookUp compares content with what was trusted at path. A missing or damaged record means no trust.
func LookUp(stateDir, path string, content []byte) Status {
	s := Status{record: record{formatVersion, path, digest(content)}, recordPath: filepath.Join(stateDir, "trust", digest([]byte(path))+".json")}
	var stored record
	if data, err := configfile.Read(s.recordPath); err == nil && json.Unmarshal(data, &stored) == nil {
		s.Trusted, s.Changed = stored == s.record, stored.Path == path && stored.SHA256 != s.record.SHA256
	}
	return s
}

// Accept trusts the content that was looked up, whatever the file holds by now.
func (s Status) Accept() error {
	dir := filepath.Dir(s.recordPath)
	data, err := json.Marshal(s.record)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err == nil {
		err = atomicfile.WritePrivate(s.recordPath, append(data, '\n'))
	}
	if err != nil {
		return advice.Wrap(err, "cannot record the trust in "+s.record.Path, "Check that you can write to "+dir+".")
	}
	return nil
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
