package main

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/adapters/e2b"
	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/standin"
	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/standin/standintest"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
	"github.com/parallel-cc/parallel-cc/core/testkit"
)

func TestMain(m *testing.M) {
	standin.Guest()
	m.Run()
}

func TestBadFlags(t *testing.T) {
	is := is.New(t)
	is.True(run([]string{"-key", "k"}, nil, nil) != nil)
	_, err := parse([]string{"-key", "k", "-dir", "d", "-route", "a.test=203.0.113.7:80"})
	is.True(err != nil)
	_, err = parse([]string{"-key", "k", "-dir", "d", "-route", "a.test=127.0.0.1:80"})
	is.NoErr(err)
}

func TestServesUntilItsInputCloses(t *testing.T) {
	standintest.NeedLinux(t, "bwrap", "perl")
	is, dir, tool := is.New(t), t.TempDir(), filepath.Join(t.TempDir(), "beat")
	is.NoErr(os.WriteFile(tool, []byte("#!/bin/sh\nwhile :; do echo >>~/beat; sleep 0.01; done"), 0o755))
	stdin, lifeline := io.Pipe()
	defer lifeline.Close()
	printed, stdout := io.Pipe()
	done := make(chan error)
	go func() { done <- run([]string{"-key", "k", "-dir", dir, "-tool", tool}, stdin, stdout) }()
	url, err := bufio.NewReader(printed).ReadString('\n')
	is.NoErr(err)
	url = strings.TrimSpace(url)
	post := func(path string) int {
		response, err := http.Post(url+"/standin/"+path, "", nil)
		is.NoErr(err)
		is.NoErr(response.Body.Close())
		return response.StatusCode
	}

	is.Equal(post("fault/nonsense"), http.StatusBadRequest)
	is.Equal(post("fault/quota?count=9"), http.StatusOK)
	provider, spec := e2b.New(e2b.Config{APIKey: "k", APIURL: url, SandboxURL: url}), sandbox.Spec{Run: "a", Notify: func(string) {}}
	_, err = provider.Create(t.Context(), spec)
	is.True(err != nil)
	post("heal")
	box, err := provider.Create(t.Context(), spec)
	is.NoErr(err)
	go func() { _, _ = box.Exec(t.Context(), sandbox.Command{Argv: []string{"beat"}}) }()

	size := func() int {
		beats, _ := os.ReadFile(filepath.Join(dir, box.Info().ID, "home", "beat"))
		return len(beats)
	}
	testkit.Eventually(t, "the command has written", func() bool { return size() > 0 })
	is.NoErr(box.(sandbox.Pauser).Pause(t.Context()))
	post("pause")
	before := size()
	time.Sleep(200 * time.Millisecond)
	is.Equal(size(), before) // a paused VM's processes really stand still

	response, err := http.Get(url + "/standin/state")
	is.NoErr(err)
	defer response.Body.Close()
	var state struct{ VMs []standin.Detail }
	is.NoErr(json.NewDecoder(response.Body).Decode(&state))
	is.Equal(state.VMs[0].State, standin.Paused)

	is.NoErr(lifeline.Close())
	is.NoErr(<-done)
	left, err := os.ReadDir(dir)
	is.NoErr(err)
	is.Equal(len(left), 0)
}
