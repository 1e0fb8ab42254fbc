//go:build unix

package guest

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"
)

func TestOnlySSHsOwnConfigOptionIsCut(t *testing.T) {
	for _, c := range []struct{ args, file, rest string }{
		{"-F a host", "a", "host"},
		{"-qFa -p 22 host -F b ls", "b", "-q -p 22 host ls"},
		{"host ls -F", "", "host ls -F"},
		{"-o -F -oFoo=1 -- host -F a", "", "-o -F -oFoo=1 -- host -F a"},
		{"host -F", "", "host -F"},
	} {
		if file, rest := cutConfigOption(strings.Fields(c.args)); file != c.file || strings.Join(rest, " ") != c.rest {
			t.Errorf("ssh %s: got %q and %q", c.args, file, rest)
		}
	}
}

func TestSSHSettingsThatCannotBeUsedAreAnError(t *testing.T) {
	is := is.New(t)
	configs, file := sshConfigs{t.TempDir()}, filepath.Join(t.TempDir(), "a config")
	_, err := configs.compose(file, "connect")
	is.True(errors.Is(err, os.ErrNotExist))

	is.NoErr(os.WriteFile(file, []byte(` include = "`+file+`" # again`), 0o600))
	_, err = configs.compose(file, "connect")
	is.True(strings.Contains(err.Error(), "includes itself"))
}

func TestAWrapperFindsOnlyWhatFollowsIt(t *testing.T) {
	is := is.New(t)
	before, own, after := t.TempDir(), t.TempDir(), t.TempDir()
	for _, dir := range []string{before, own, after} {
		is.NoErr(os.WriteFile(dir+"/ssh", nil, 0o700))
	}
	is.Equal(findBeyond(own, "ssh", before+":"+own+":"+own+":"+after), after+"/ssh")
	is.Equal(findBeyond(own, "ssh", before), before+"/ssh")
	is.Equal(findBeyond(own, "ssh", own), "")
}
