package runs

import (
	"os"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/store"
)

func TestLastLines(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	for _, c := range []struct {
		log   string
		lines int
		want  string
	}{
		{"a\nb\nc\n", 2, "b\nc\n"}, {"a\nb\nc", 1, "c"}, {"a\nb\n", 9, "a\nb\n"}, {"a\n", 0, ""}, {"", 3, ""},
		{"a\n\n\n", 2, "\n\n"}, {"a\n" + long + "\nb\n", 2, long + "\nb\n"}, {"a\nb\n", AllLines, "a\nb\n"},
	} {
		is := is.New(t)
		folder := store.Folder{Dir: t.TempDir()}
		is.NoErr(os.WriteFile(folder.LogFile(), []byte(c.log), 0o600))
		var got strings.Builder
		is.NoErr(Run{folder: folder}.Logs(t.Context(), &got, c.lines, true))
		is.Equal(got.String(), c.want)
	}
}
