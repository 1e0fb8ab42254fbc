package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"
)

func TestOnlyItsDescriptorNamesAProvider(t *testing.T) {
	is := is.New(t)
	var names []string
	allowed := []string{"config/configfile/foreign.go"} // It reads other tools' formats, which name providers.
	for _, describe := range wiring().Providers {
		names, allowed = append(names, describe().Name), append(allowed, "providers/"+describe().Name+"/")
	}
	naming := regexp.MustCompile("(?i)" + strings.Join(names, "|"))
	// A library's path, PowerShell's option, and released variables that set the policy of every provider.
	unrelated := regexp.MustCompile(`github.com/docker/go-units|-Native |PARALLEL_CC_NATIVE_(ALLOW|DENY)\w+|(?i:alternative)`)

	root, found := os.DirFS(filepath.Join("..", "..", "internal")), 0
	is.NoErr(fs.WalkDir(root, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(root, path)
		if name := naming.Find(unrelated.ReplaceAll(text, nil)); name != nil {
			found++
			if !slices.ContainsFunc(allowed, func(start string) bool { return strings.HasPrefix(path, start) }) {
				t.Errorf("%s names the provider %s", path, name)
			}
		}
		return err
	}))
	is.True(found > len(names)) // the search finds the descriptors
}

func TestEveryKeyIsCompleteAndUnique(t *testing.T) {
	_, help := execute(t, wiring(), "run", "--help")
	owner := map[string]string{}
	for _, k := range keys() {
		for _, name := range append([]string{k.Name}, k.Env...) {
			if other, taken := owner[name]; taken {
				t.Errorf("%s and %s both use %s", other, k.Name, name)
			}
			owner[name] = k.Name
		}
		if k.Help == "" && k.WhenBlockExists == "" || k.Example == "" && !k.NoFile {
			t.Errorf("%s lacks its help or example", k.Name)
		}
		if k.Flag.Name != "" && strings.Count(help, "\n  --"+k.Flag.Name+" ") != 1 {
			t.Errorf("the help of run must list --%s once", k.Flag.Name)
		}
	}
}
