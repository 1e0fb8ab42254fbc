//go:build unix

package native

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/mounts"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/policy"
)

type srtFile struct {
	Network    srtNetwork    `json:"network"`
	Filesystem srtFilesystem `json:"filesystem"`
	AllowPty   bool          `json:"allowPty"`
	BwrapPath  string        `json:"bwrapPath,omitempty"`
}

type srtNetwork struct {
	AllowedDomains      []string `json:"allowedDomains"`
	DeniedDomains       []string `json:"deniedDomains"`
	AllowUnixSockets    []string `json:"allowUnixSockets,omitempty"`
	AllowAllUnixSockets bool     `json:"allowAllUnixSockets"`
	AllowLocalBinding   bool     `json:"allowLocalBinding"`
}

type srtFilesystem struct {
	DenyRead   []string `json:"denyRead"`
	AllowRead  []string `json:"allowRead"`
	AllowWrite []string `json:"allowWrite"`
	DenyWrite  []string `json:"denyWrite"`
}

// srtSharedTemp is a folder that srt makes writable unasked.
const srtSharedTemp = "/tmp/claude"

// srtSettings writes a plan in srt's terms. srt's own proxy allows nothing: the
// way out is the guest's listener, which on macOS is on the host's loopback.
// bwrap is the program for srt to use as bubblewrap, and is empty on macOS.
// sockets are the host's Unix sockets that commands may reach.
func srtSettings(plan mounts.Plan, p policy.Policy, bwrap string, sockets ...string) ([]byte, error) {
	none, namespaces := []string{}, bwrap != ""
	settings := srtFile{
		Network: srtNetwork{
			AllowedDomains: none, DeniedDomains: none,
			AllowUnixSockets: sockets,
			// On Linux srt can only refuse all Unix sockets, so there the guest guards them.
			AllowAllUnixSockets: p.Filesystem.AllowUnixSockets || namespaces,
			AllowLocalBinding:   !namespaces,
		},
		Filesystem: srtFilesystem{DenyRead: none, AllowRead: none, AllowWrite: none, DenyWrite: none},
		AllowPty:   true,
		BwrapPath:  bwrap,
	}
	rules := &settings.Filesystem
	coversSharedTemp := false
	for _, m := range plan.Mounts {
		// srt would read the name as a glob, and drop the rule without a word.
		if strings.ContainsAny(m.Path, "*?[]") || !utf8.ValidString(m.Path) {
			return nil, advice.New(fmt.Sprintf("srt cannot apply a rule to the path %q", m.Path),
				"Rename it so that it is UTF-8 without * ? [ or ], or use --engine bwrap or --provider docker.")
		}
		switch m.Access {
		case mounts.Hide:
			rules.DenyRead = append(rules.DenyRead, m.Path)
		case mounts.Write:
			rules.AllowWrite = append(rules.AllowWrite, m.Path)
			coversSharedTemp = coversSharedTemp || policy.Within(m.Path, srtSharedTemp) || policy.Within(srtSharedTemp, m.Path)
		}
		if m.Over == mounts.Hide {
			rules.AllowRead = append(rules.AllowRead, m.Path)
		}
		// Seatbelt judges reading and writing apart, so there a hidden path needs both rules.
		if m.Over == mounts.Write && (m.Access == mounts.Read || !namespaces) {
			rules.DenyWrite = append(rules.DenyWrite, m.Path)
		}
	}
	if _, err := os.Stat(srtSharedTemp); !coversSharedTemp && (err == nil || !namespaces) {
		rules.DenyWrite = append(rules.DenyWrite, srtSharedTemp)
	}
	return json.Marshal(settings)
}
