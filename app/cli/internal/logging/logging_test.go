package logging

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/matryer/is"
)

func TestLevelsAndGroupsReachHclog(t *testing.T) {
	is := is.New(t)
	var out strings.Builder
	log := New(&out, slog.LevelDebug).With("run", "a1").WithGroup("proxy")
	log.Log(t.Context(), slog.LevelDebug-4, "too fine")
	log.Debug("dialled", slog.Group("to", "port", 443))
	log.Error("failed")

	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	is.Equal(len(lines), 2)
	is.True(strings.HasSuffix(lines[0], "[DEBUG] parallel-cc: dialled: proxy.to.port=443 run=a1"))
	is.True(strings.HasSuffix(lines[1], "[ERROR] parallel-cc: failed: run=a1"))
}
