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

func TestTheUsersSSHSettingsComeAheadOfTheSandboxs(t *testing.T) {
	is, home := is.New(t), t.TempDir()
	t.Setenv("HOME", home)
	is.NoErr(errors.Join(os.Mkdir(filepath.Join(home, ".ssh"), 0o700),
		os.WriteFile(filepath.Join(home, ".ssh/config"), []byte("Include ~/*.conf\nUser git\n"), 0o600),
		os.WriteFile(filepath.Join(home, "work.conf"), []byte("Port 2222\n"), 0o600)))
	// read returns the first line of the file that line includes, and the rest of that file.
	read := func(line string) (string, string) {
		text, err := os.ReadFile(strings.Trim(strings.TrimPrefix(line, "Include "), `"`))
		is.NoErr(err)
		first, rest, _ := strings.Cut(string(text), "\n")
		return first, rest
	}
	config, err := sshConfigs{t.TempDir()}.compose("", "connect")
	is.NoErr(err)
	user, rest := read(config)
	is.True(strings.Contains(rest, "ProxyCommand "))
	included, rest := read(user)
	is.Equal(rest, "User git\n")
	setting, _ := read(included)
	is.Equal(setting, "Port 2222")
}
