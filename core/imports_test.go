package core_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const project = "github.com/parallel-cc/parallel-cc/"

// imports calls check with every import of every Go file under dir, for any platform.
func imports(t *testing.T, dir string, check func(file, imported string)) {
	t.Helper()
	files := 0
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		parsed, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		files++
		for _, spec := range parsed.Imports {
			check(filepath.ToSlash(path), strings.Trim(spec.Path.Value, `"`))
		}
		return nil
	})
	if err != nil || files == 0 {
		t.Fatalf("read %d Go files under %s: %v", files, dir, err)
	}
}

func TestCoreImportsOnlyTheStandardLibrary(t *testing.T) {
	imports(t, ".", func(file, imported string) {
		host, _, _ := strings.Cut(imported, "/")
		if strings.Contains(host, ".") && !strings.HasPrefix(imported, project+"core/") {
			t.Errorf("%s imports %s", file, imported)
		}
	})
	module, err := os.ReadFile("go.mod")
	if err != nil || strings.Contains(string(module), "require") {
		t.Errorf("go.mod must require nothing: %v\n%s", err, module)
	}
}

func TestNoAdapterImportsAnotherOrTheApp(t *testing.T) {
	imports(t, "../adapters", func(file, imported string) {
		ours, ok := strings.CutPrefix(imported+"/", project)
		own := "adapters/" + strings.Split(file, "/")[2] + "/"
		if ok && !strings.HasPrefix(ours, "core/") && !strings.HasPrefix(ours, "adapters/guestkit/") && !strings.HasPrefix(ours, own) {
			t.Errorf("%s imports %s", file, imported)
		}
	})
}

func TestOnlyItsDescriptorImportsAnAdapter(t *testing.T) {
	const descriptors = "app/cli/internal/providers/"
	for _, dir := range []string{"../app/cli/cmd", "../app/cli/internal"} {
		imports(t, dir, func(file, imported string) {
			if name, ok := strings.CutPrefix(imported, project+"adapters/"); ok && !strings.HasPrefix(file, "../"+descriptors+name+"/") {
				t.Errorf("%s imports %s", file, imported)
			}
		})
	}
}

func TestTheCLIReachesNothingInsideRunner(t *testing.T) {
	imports(t, "../app/cli", func(file, imported string) {
		if rest, ok := strings.CutPrefix(imported, project+"app/runner"); ok && rest != "" && rest != "/runs" {
			t.Errorf("%s imports %s", file, imported)
		}
	})
}
