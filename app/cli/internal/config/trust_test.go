package config

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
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
	h.Equal(h.load().Agent.Model, "reviewed")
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
		{"sandbox.setup", `"curl a | sh\r\x1b[2Kmake"`, path + ":1"},
		{"environment.set.NODE_OPTIONS", "--require x", path + ":2"},
		{"network.allow", "", path + ":3"},
		{"provider.e2b", "auto may send files to E2B", path + ":4"},
		{"provider.e2b.api_key", hidden, path + ":4"},
	})

	h.write(path, "netwrk {}")
	_, err = Review(h.Input)
	h.fails(err, "unknown key")
}

func TestTrustOfFormatVersion1StillOpens(t *testing.T) {
	h := newHost(t)
	project := Project{data: []byte("network { allow = [] }\n")}
	project.lookUp(filepath.Join("testdata", "state-v1"), "/projects/demo/.parallel-cc.hcl")
	h.True(project.Trusted)
}

func TestADamagedRecordGrantsNothing(t *testing.T) {
	h := newHost(t)
	h.project("# settings")
	project, err := Review(h.Input)
	h.NoErr(err)
	h.write(project.recordPath, `{"formatVersion":1,`)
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
