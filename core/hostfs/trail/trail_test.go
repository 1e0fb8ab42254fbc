//go:build unix

package trail

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheEarlierNamesStillFollowLinks(t *testing.T) {
	dir := Follow(t.TempDir()).Path
	if err := os.Symlink("/", filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	got := From(dir, "link")
	if got.Path != "/" || got.Info == nil || !got.Enters([]string{dir}) || got.Enters([]string{dir + "2"}) {
		t.Errorf("got %+v", got)
	}
}
