//go:build unix

package cliconfig

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/distribution/reference"
	"github.com/matryer/is"
)

func saveLogin(t testing.TB, home, server, pair string) {
	write(t, filepath.Join(home, ".docker/config.json"), fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, server, base64.StdEncoding.EncodeToString([]byte(pair))))
}

func TestSavedLoginGoesOnlyToItsRegistry(t *testing.T) {
	is := is.New(t)
	config := Config{Home: t.TempDir()}
	unqualified, err := reference.ParseNormalizedNamed("team/app")
	is.NoErr(err)
	for server, image := range map[string]string{
		"https://images.example.test/v2/":                         "images.example.test/app",
		"https://index." + reference.Domain(unqualified) + "/v1/": "team/app",
	} {
		saveLogin(t, config.Home, server, "user:pass:word")
		login, err := config.Login(t.Context(), image, nil)
		is.NoErr(err)
		is.Equal(login.Username+" "+login.Password, "user pass:word")
		login, err = config.Login(t.Context(), "other.example.test/app", nil)
		is.NoErr(err)
		is.Equal(login.Password, "")
	}
}

func TestCredentialHelpers(t *testing.T) {
	is := is.New(t)
	home, bin := t.TempDir(), tempDir(t)
	config := Config{Home: home, Environ: []string{"PATH=" + bin}}
	write(t, filepath.Join(home, ".docker/config.json"), `{"credsStore":"store","credHelpers":{"token.example.test":"token"}}`)
	write(t, filepath.Join(bin, "docker-credential-token"), "#!/bin/sh\n"+`echo '{"Username":"<token>","Secret":"made-up"}'`)
	write(t, filepath.Join(bin, "docker-credential-store"), `#!/bin/sh
		read -r server
		: >ran
		case $server in
		known.*) echo '{"Username":"user","Secret":"made-up"}' ;;
		garbled.*) echo made-up ;;
		broken.*) exit 3 ;;
		*) echo 'credentials not found in native keychain'; exit 1 ;;
		esac`)

	_, err := config.Login(t.Context(), "known.example.test/app", []string{bin})
	is.True(err != nil && !exists(filepath.Join(bin, "ran"))) // a sandbox could have written it

	for server, want := range map[string]string{"known": "user|made-up|", "token": "||made-up", "unknown": "||"} {
		login, err := config.Login(t.Context(), server+".example.test/app", nil)
		is.NoErr(err)
		is.Equal(login.Username+"|"+login.Password+"|"+login.IdentityToken, want)
	}
	is.True(exists(filepath.Join(bin, "ran")))
	for _, server := range []string{"garbled", "broken"} {
		_, err := config.Login(t.Context(), server+".example.test/app", nil)
		is.True(err != nil && !strings.Contains(err.Error(), "made-up"))
	}
}

func write(t testing.TB, path, content string) {
	is := is.New(t)
	is.NoErr(os.MkdirAll(filepath.Dir(path), 0o755))
	is.NoErr(os.WriteFile(path, []byte(content), 0o755))
}

func tempDir(t testing.TB) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	is.New(t).NoErr(err)
	return dir
}

func TestMalformedLoginCostsOnlyTheLogin(t *testing.T) {
	is, config := is.New(t), Config{Home: t.TempDir()}
	write(t, filepath.Join(config.Home, ".docker/config.json"), `{"auths":{"images.example.test":{"auth":"not base64"}}}`)
	_, err := config.Login(t.Context(), "images.example.test/app", nil)
	is.True(errors.Is(err, errMalformedLogin))
	found, err := config.Endpoints([]string{"unix:///scratch/usual"})
	is.NoErr(err)
	is.Equal(found, []Endpoint{{Host: "unix:///scratch/usual"}})
}
