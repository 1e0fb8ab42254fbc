package runs_test

import (
	"context"
	"fmt"
	"log"

	"github.com/parallel-cc/parallel-cc/app/runner"
	"github.com/parallel-cc/parallel-cc/app/runner/runs"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

// Stopping a run collects its work, also if the process that held it has died.
func ExampleRun_Kill() {
	host, err := runner.CurrentHost()
	if err != nil {
		log.Fatal(err)
	}
	var providers []sandbox.Provider // Those with which the runs were started.
	manager := runs.Manager{Environ: host.Environ, StateDir: host.StateDir, Providers: func(string) ([]sandbox.Provider, error) { return providers, nil }}
	last, err := manager.Last("")
	if err != nil {
		log.Fatal(err)
	}
	record, err := last.Kill(context.Background())
	fmt.Println(record.Status, record.Branch, err)
}
