package runner_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"
)

const project = "github.com/parallel-cc/parallel-cc/"

func TestRunnerKnowsNoTerminalFlagHCLOrProvider(t *testing.T) {
	is := is.New(t)
	out, err := exec.Command("go", "list", "-deps", ".", "./runs").Output()
	is.NoErr(err)
	dependencies := strings.Fields(string(out))
	is.True(slices.Contains(dependencies, project+"core/run"))
	for _, imported := range dependencies {
		for _, banned := range []string{"flag", "golang.org/x/term", "github.com/creack/pty", "github.com/urfave", "github.com/hashicorp/hcl", project + "adapters", project + "app/cli"} {
			if strings.HasPrefix(imported+"/", banned+"/") {
				t.Errorf("runner depends on %s", imported)
			}
		}
	}
}
