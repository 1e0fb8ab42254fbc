package config

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/config/trust"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/schema"
)

func TestAProjectFileCountsOnlyWhileTrusted(t *testing.T) {
	h := newHost(t)
	_, err := Review(h.Input)
	h.fails(err, "there is no "+ProjectFile)

	h.write(h.projectFile(), `agent { model = "reviewed" }`)
	h.loadFails(h.projectFile()+" is not trusted", "parallel-cc config trust")
	project, err := Review(h.Input)
	h.NoErr(err)
	h.True(!project.Trusted)

	h.write(h.projectFile(), `agent { model = "swapped" }`)
	h.NoErr(project.Trust())
	h.loadFails("has changed since it was trusted")

	h.write(h.projectFile(), `agent { model = "reviewed" }`)
	h.Equal(h.load().AgentSettings.Model, "reviewed")
	project, err = Review(h.Input)
	h.NoErr(err)
	h.True(project.Trusted)

	h.Workspace = h.Cwd
	h.write(h.projectFile(), `agent { model = "reviewed" }`)
	h.loadFails("is not trusted") // the same content at another path
}

func TestReviewShowsEverythingButTheKey(t *testing.T) {
	h := newHost(t)
	path := h.write(h.projectFile(), `sandbox { setup = ["curl a | sh\r\u001b[2Kmake"] }
environment { set = { NODE_OPTIONS = "--require x" } }
network { allow = [] }
provider "e2b" { api_key = "hush" }`)
	project, err := Review(h.Input)
	h.NoErr(err)
	h.Equal(project.Grants, []Setting{
		{Key: "sandbox.setup", Value: `"curl a | sh\r\x1b[2Kmake"`, Source: path + ":1"},
		{Key: "environment.set.NODE_OPTIONS", Value: "--require x", Source: path + ":2"},
		{Key: "network.allow", Value: "", Source: path + ":3"},
		{Key: "provider.e2b", Value: "auto may send files to E2B", Source: path + ":4"},
		{Key: "provider.e2b.api_key", Value: schema.Hidden, Source: path + ":4"},
	})

	h.write(path, "netwrk {}")
	_, err = Review(h.Input)
	h.fails(err, "unknown key")
}

func TestTrustOfFormatVersion1StillOpens(t *testing.T) {
	h := newHost(t)
	h.True(trust.LookUp(filepath.Join("testdata", "state-v1"), "/projects/demo/.parallel-cc.hcl", []byte("network { allow = [] }\n")).Trusted)
}

func TestADamagedRecordGrantsNothing(t *testing.T) {
	h := newHost(t)
	h.project("# settings")
	project, err := Review(h.Input)
	h.NoErr(err)
	records, err := filepath.Glob(filepath.Join(h.stateFile("trust"), "*.json"))
	h.NoErr(err)
	h.Equal(len(records), 1)
	h.write(records[0], `{"formatVersion":1,`)
	h.loadFails("is not trusted")
	h.NoErr(project.Trust())
	h.Equal(h.load().Files, list(project.Path))

	h.NoErr(os.RemoveAll(h.stateFile("trust")))
	h.write(h.stateFile("trust"), "a file in the folder's place")
	h.fails(project.Trust(), "cannot record")
}

func TestConcurrentTrustLosesNothing(t *testing.T) {
	h := newHost(t)
	workspaces := make([]string, 20)
	var writers sync.WaitGroup
	for i := range workspaces {
		workspaces[i] = t.TempDir()
		h.Workspace = workspaces[i]
		h.write(h.projectFile(), "# settings")
		project, err := Review(h.Input)
		h.NoErr(err)
		writers.Go(func() {
			if err := project.Trust(); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	for _, h.Workspace = range workspaces {
		h.Equal(h.load().Files, list(h.projectFile()))
	}
}
