package store

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/core/run"
)

// The sample is what version 1 wrote. It is never edited: every later version must open it whole.
func TestAVersion1RecordOpensWhole(t *testing.T) {
	is := is.New(t)
	folder, err := New("testdata/v1").Last("")
	is.NoErr(err)
	record, err := folder.Load()
	is.NoErr(err)

	sample, err := os.ReadFile(folder.recordFile())
	is.NoErr(err)
	again, err := json.Marshal(stored{FormatVersion: 1, Record: record})
	is.NoErr(err)
	var want, got map[string]json.RawMessage
	is.NoErr(errors.Join(json.Unmarshal(sample, &want), json.Unmarshal(again, &got)))
	for field, value := range want {
		is.Equal(field+string(got[field]), field+string(value))
	}
}

func TestALiveRecordWithoutItsLockIsInterrupted(t *testing.T) {
	is := is.New(t)
	held, err := New(t.TempDir()).Create()
	is.NoErr(err)
	_, err = held.Load()
	is.True(errors.Is(err, fs.ErrNotExist))

	is.NoErr(held.Save(run.Record{ID: held.ID, Status: run.Running}))
	record, err := held.Load()
	is.True(err == nil && record.Status == run.Running && held.IsHeld())
	held.Release()
	record, err = held.Load()
	is.True(err == nil && record.Status == run.Interrupted && !held.IsHeld())
}

func TestFindAndList(t *testing.T) {
	is := is.New(t)
	s := New(t.TempDir())
	plant := func(id, content string) {
		is.NoErr(os.MkdirAll(filepath.Join(s.dir, id), 0o700))
		is.NoErr(os.WriteFile(filepath.Join(s.dir, id, "record.json"), []byte(content), 0o600))
	}
	for i, id := range []string{"ab2", "ab1"} {
		plant(id, `{"formatVersion":1,"status":"FAILED","sessionId":"`+id+`","startedAt":"`+time.Unix(int64(i), 0).UTC().Format(time.RFC3339)+`"}`)
	}
	plant("c1", `{"formatVersion":2,"status":7}`)
	plant("c2", `{}`)
	plant("c3", ``)

	records, damaged, err := s.List()
	is.True(err == nil && len(records) == 2 && len(damaged) == 3)
	is.True(strings.Contains(damaged[0].Error(), "later parallel-cc"))
	last, err := s.Last("")
	is.True(err == nil && last.ID == "ab1")
	for name, want := range map[string]string{"AB2": "ab2", "ab": "", "x": "", "": "", "../runs/ab1": ""} {
		folder, err := s.Find(name)
		is.Equal(string(folder.ID), want)
		is.Equal(err != nil, want == "")
	}
}

func TestLastIsTheOneStartedLastInTheWorkspace(t *testing.T) {
	is := is.New(t)
	s := New(t.TempDir())
	start := func(workspace string, at time.Time) Folder {
		held, err := s.Create()
		is.NoErr(err)
		defer held.Release()
		is.NoErr(held.Save(run.Record{ID: held.ID, Status: run.Completed, Workspace: workspace, StartedAt: at}))
		return held.Folder
	}
	start("/a", time.Now().AddDate(10, 0, 0))
	inA, inB := start("/a", time.Now()), start("/b", time.Now().AddDate(-1, 0, 0))

	// Saving a record again, as recovery does, keeps its place.
	held, err := inA.Hold(t.Context())
	is.NoErr(err)
	record, err := held.Load()
	is.NoErr(errors.Join(err, held.Save(record)))
	held.Release()

	for workspace, want := range map[string]Folder{"/a": inA, "/b": inB, "": inB, "/c": {}} {
		got, err := s.Last(workspace)
		is.Equal(got, want)
		is.Equal(err != nil, workspace == "/c")
	}
}

func TestRunsOfTheFirstReleaseTakeTheirPlaceByDate(t *testing.T) {
	hoursAgo := func(sequence int64, title string, hours int) *stored {
		return &stored{Sequence: sequence, Record: run.Record{Title: title, StartedAt: time.Now().Add(-time.Duration(hours) * time.Hour)}}
	}
	files := []*stored{hoursAgo(0, "future", -9), hoursAgo(0, "a", 5), hoursAgo(1, "b", 4), hoursAgo(0, "c", 3), hoursAgo(2, "d", -9), hoursAgo(3, "e", 2), hoursAgo(0, "f", 1)}
	sortLastFirst(files)
	var order string
	for _, file := range files {
		order += file.Title
	}
	is.New(t).Equal(order, "fedcbafuture")
}
