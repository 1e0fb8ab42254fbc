package sandboxtest

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/parallel-cc/parallel-cc/core/policy"
)

// declaredCapabilities reads the source, since a list in code could be forgotten just as a check could.
func declaredCapabilities(t *testing.T) []policy.Capability {
	files, err := filepath.Glob("../policy/*.go")
	if err != nil {
		t.Fatal(err)
	}
	var declared []policy.Capability
	for _, file := range files {
		source, err := parser.ParseFile(token.NewFileSet(), file, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(source) {
			spec, ok := node.(*ast.ValueSpec)
			if !ok {
				continue
			}
			if kind, ok := spec.Type.(*ast.Ident); !ok || kind.Name != "Capability" {
				continue
			}
			for _, value := range spec.Values {
				literal, ok := value.(*ast.BasicLit)
				if !ok {
					t.Fatalf("%s: write the capability %s as a plain string, so that this test can read it", file, spec.Names[0])
				}
				name, _ := strconv.Unquote(literal.Value)
				declared = append(declared, policy.Capability(name))
			}
		}
	}
	return declared
}

func TestEveryCapabilityHasACheck(t *testing.T) {
	declared := declaredCapabilities(t)
	for _, capability := range declared {
		if !hasCheck(capability) {
			t.Errorf("the capability %q has no check; add one to the list in sandboxtest.go", capability)
		}
	}
	// This direction shows that the source was read properly.
	for _, c := range checks {
		if c.claim != "" && !slices.Contains(declared, c.claim) {
			t.Errorf("the check %q is for %q, which package policy does not declare", c.name, c.claim)
		}
	}
}
