//go:build unix

package guestinit

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"
)

func TestTheGuestImportsNothingThatInitialisesLate(t *testing.T) {
	is := is.New(t)
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	is.NoErr(err)
	imports := strings.Fields(string(out))
	is.True(slices.Contains(imports, "syscall"))
	is.True(!slices.Contains(imports, "unique") && !slices.Contains(imports, "regexp")) // net needs unique
}
