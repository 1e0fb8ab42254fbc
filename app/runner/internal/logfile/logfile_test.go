package logfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/matryer/is"
	"pgregory.net/rapid"
)

var small = limits{start: 100, segment: 40, segments: 3, lineSearch: 10}

const smallCap = 100 + 3*40

// numbers returns the lines from..to, of five bytes each.
func numbers(from, to int) string {
	var text strings.Builder
	for n := from; n <= to; n++ {
		fmt.Fprintf(&text, "%04d\n", n)
	}
	return text.String()
}

// live returns a log that has taken text and is not closed, as a killed writer leaves it.
func live(t *testing.T, text string) *Writer {
	w, err := create(filepath.Join(t.TempDir(), "output.log"), small)
	is.New(t).NoErr(err)
	t.Cleanup(func() { _ = w.file.Close() })
	_, err = io.WriteString(w, text)
	is.New(t).NoErr(err)
	return w
}

func show(t *testing.T, path string, lines int) string {
	t.Helper()
	var shown strings.Builder
	is.New(t).NoErr(NewReader(path, lines).Copy(&shown))
	return shown.String()
}

func content(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	is.New(t).NoErr(err)
	return string(data)
}

var gap = regexp.MustCompile(`parallel-cc: left out \S+ of output here \((\d+) bytes\), to cap the log's size\n`)

// accounts reports whether shown is output, with a true count in place of each missing stretch.
func accounts(output, shown string) bool {
	at := gap.FindStringSubmatchIndex(shown)
	if at == nil {
		return shown == output
	}
	size, _ := strconv.Atoi(shown[at[2]:at[3]])
	follows := func(before string) bool {
		return strings.HasPrefix(output, before) && len(before)+size <= len(output) && accounts(output[len(before)+size:], shown[at[1]:])
	}
	// A gap in mid-line brings a line break of its own.
	before, onNewLine := strings.CutSuffix(shown[:at[0]], "\n")
	return at[0] == 0 && follows("") || onNewLine && (follows(before+"\n") || follows(before))
}

const lineOfGap = "parallel-cc: left out 4.683KiB of output here (4795 bytes), to cap the log's size\n"

var cutLog = numbers(1, 19) + lineOfGap + numbers(979, 999)

func TestALogKeepsItsStartAndEndInWholeLines(t *testing.T) {
	is := is.New(t)
	w := live(t, numbers(1, 999))
	is.Equal(show(t, w.path, AllLines), cutLog)
	is.NoErr(w.Close())
	is.Equal(show(t, w.path, AllLines), cutLog)
	is.Equal(content(t, w.path), cutLog)
	files, _ := filepath.Glob(w.path + "*")
	is.Equal(files, []string{w.path, cutPath(w.path)})
}

func TestALogUnderTheCapIsOnlyItsOutput(t *testing.T) {
	for _, last := range []int{0, 19, 20, 40} {
		is := is.New(t)
		w := live(t, numbers(1, last))
		is.NoErr(w.Close())
		is.Equal(content(t, w.path), numbers(1, last))
		files, _ := filepath.Glob(w.path + "*")
		is.Equal(files, []string{w.path})
	}
}

func TestLastLinesReachAcrossTheGap(t *testing.T) {
	is := is.New(t)
	w := live(t, numbers(1, 999))
	check := func() {
		is.Equal(show(t, w.path, 0), "")
		is.Equal(show(t, w.path, 10), numbers(990, 999))
		is.Equal(show(t, w.path, 23), numbers(18, 19)+lineOfGap+numbers(979, 999))
		is.Equal(show(t, w.path, 5000), cutLog)
	}
	check()
	is.NoErr(w.Close())
	check()
}

func TestTheCapHoldsAndEveryByteIsAccountedFor(t *testing.T) {
	parent := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		is := is.New(t)
		dir, err := os.MkdirTemp(parent, "")
		is.NoErr(err)
		w, err := create(filepath.Join(dir, "output.log"), small)
		is.NoErr(err)
		runes := rapid.SampledFrom([][]rune{[]rune("ab\n"), []rune("aé中🔧"), []rune("abcdefghijé中🔧\n")}).Draw(t, "characters")
		output := rapid.StringOfN(rapid.SampledFrom(runes), 20, 600, -1).Draw(t, "output")

		follower := NewReader(w.path, AllLines)
		var followed strings.Builder
		for rest := output; rest != ""; {
			size := rapid.IntRange(1, min(len(rest), 300)).Draw(t, "size")
			_, err := io.WriteString(w, rest[:size])
			is.NoErr(err)
			rest = rest[size:]
			if rapid.Bool().Draw(t, "the follower looks") {
				is.NoErr(follower.Copy(&followed))
			}
			entries, _ := os.ReadDir(dir)
			var onDisk int64
			for _, entry := range entries {
				info, _ := entry.Info()
				onDisk += info.Size()
			}
			is.True(onDisk <= smallCap)
		}
		is.NoErr(w.Close())
		is.NoErr(follower.Copy(&followed))
		is.True(accounts(output, followed.String()))
		joined, err := os.ReadFile(w.path)
		is.NoErr(err)
		is.True(accounts(output, string(joined)) && utf8.Valid(joined))
		is.True(strings.HasSuffix(string(joined), output[max(0, len(output)-60):])) // two whole segments
	})
}

func TestAFollowerThatKeepsUpMissesNothing(t *testing.T) {
	is := is.New(t)
	w := live(t, "")
	follower := NewReader(w.path, AllLines)
	var followed strings.Builder
	for n := 1; n < 1000; n += 10 {
		is.NoErr(follower.Copy(&followed))
		_, err := io.WriteString(w, numbers(n, n+9))
		is.NoErr(err)
	}
	is.NoErr(w.Close())
	is.NoErr(follower.Copy(&followed))
	is.Equal(followed.String(), numbers(1, 1000))
}

func TestAFollowerRacesTheWriterAndTheJoin(t *testing.T) {
	for range 50 {
		is := is.New(t)
		w := live(t, "")
		closed := make(chan error, 1)
		go func() {
			_, err := io.WriteString(w, numbers(1, 200))
			closed <- errors.Join(err, w.Close())
		}()
		follower := NewReader(w.path, AllLines)
		var followed strings.Builder
		for ended := false; !ended; {
			ended = len(closed) > 0
			is.NoErr(follower.Copy(&followed))
		}
		is.NoErr(<-closed)
		is.True(accounts(numbers(1, 200), followed.String()))
		// The end is never deleted, so no gap may hide any of it.
		is.True(strings.HasSuffix(followed.String(), numbers(186, 200)))
	}
}

// A Join is killed after each byte that it appends, with the segment that it was copying still there.
func TestAJoinThatWasKilledChangesNothingAndCanBeRepeated(t *testing.T) {
	is := is.New(t)
	finished := live(t, numbers(1, 999))
	is.NoErr(finished.Close())
	for size := len(numbers(1, 19)); size <= len(cutLog); size++ {
		w := live(t, numbers(1, 999))
		is.NoErr(w.file.Close())
		is.NoErr(os.WriteFile(cutPath(w.path), []byte(content(t, cutPath(finished.path))), 0o600))
		is.NoErr(os.WriteFile(w.path, []byte(cutLog[:size]), 0o600))
		if size > len(cutLog)-len(numbers(986, 999)) {
			is.NoErr(os.Remove(w.segments[0]))
		}
		is.Equal(show(t, w.path, AllLines), cutLog)
		is.Equal(show(t, w.path, 15), numbers(985, 999))
		is.NoErr(Join(w.path))
		is.Equal(content(t, w.path), cutLog)
	}
}

func TestAMissingSegmentWidensTheGap(t *testing.T) {
	is := is.New(t)
	w := live(t, numbers(1, 999))
	is.NoErr(os.Remove(w.segments[1]))
	is.True(accounts(numbers(1, 999), show(t, w.path, AllLines)))
	is.NoErr(w.Close())
	is.Equal(content(t, w.path), numbers(1, 19)+gapLine('\n', 5*(992-19))+numbers(993, 999))
}

func TestASegmentThatCouldNotBeDeletedIsIgnored(t *testing.T) {
	is := is.New(t)
	w := live(t, numbers(1, 999))
	is.NoErr(w.Close())
	is.NoErr(os.WriteFile(segmentPath(w.path, 5*99), []byte(numbers(100, 106)), 0o600))
	is.Equal(show(t, w.path, 2), numbers(998, 999))
	is.Equal(show(t, w.path, AllLines), cutLog)
	is.NoErr(Join(w.path))
	is.Equal(content(t, w.path), cutLog)
}

func TestAFailedJoinLeavesTheLogReadable(t *testing.T) {
	is := is.New(t)
	w := live(t, numbers(1, 999))
	is.NoErr(os.Mkdir(cutPath(w.path), 0o700))
	is.True(w.Close() != nil)
	is.NoErr(os.Remove(cutPath(w.path)))
	is.Equal(show(t, w.path, AllLines), cutLog)
}

func TestStoredLogsOpen(t *testing.T) {
	is := is.New(t)
	is.Equal(show(t, "testdata/v1/killed/output.log", AllLines), cutLog)
	is.Equal(show(t, "testdata/v1/ended/output.log", AllLines), cutLog)
	is.Equal(show(t, "testdata/v1/ended/output.log", 22), numbers(19, 19)+lineOfGap+numbers(979, 999))

	path := filepath.Join(t.TempDir(), "output.log")
	is.True(errors.Is(NewReader(path, AllLines).Copy(io.Discard), fs.ErrNotExist))
	is.NoErr(Join(path))
	// Before logs had a cap, each was one file of any size.
	is.NoErr(os.WriteFile(path, []byte(numbers(1, 999)), 0o600))
	is.Equal(show(t, path, AllLines), numbers(1, 999))

	is.NoErr(os.WriteFile(cutPath(path), []byte(`{"formatVersion":2}`), 0o600))
	is.True(strings.Contains(NewReader(path, AllLines).Copy(io.Discard).Error(), "a later parallel-cc"))
}
