//go:build unix

package native

import (
	"bufio"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"log/slog"
	"os/exec"
	"strings"
	"syscall"
)

// watchViolations logs what Seatbelt refuses. Most refusals are harmless
// probing by system libraries, so they are never fatal, and the system log is
// read only when its lines would be shown.
func (l *launcher) watchViolations(logProgram, script string, log *slog.Logger) {
	if !log.Enabled(context.Background(), slog.LevelInfo) {
		return
	}
	// srt tags each refusal with the command in base64, where 3 bytes make 4 letters.
	start := script[:min(len(script), 30)/3*3]
	predicate := fmt.Sprintf(`eventMessage CONTAINS "CMD64_%s"`, base64.StdEncoding.EncodeToString([]byte(start)))
	stream := exec.Command(logProgram, "stream", "--style", "compact", "--predicate", predicate)
	stream.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: l.group}
	lines, err := stream.StdoutPipe()
	if err == nil {
		err = stream.Start()
	}
	if err != nil {
		log.Info("sandbox violations will not be logged", "error", err)
		return
	}
	go logViolations(lines, log)
	l.onEnd(func() {
		_ = stream.Process.Kill()
		_ = stream.Wait()
	})
}

func logViolations(systemLog io.Reader, log *slog.Logger) {
	for lines := bufio.NewScanner(systemLog); lines.Scan(); {
		if _, what, ok := strings.Cut(lines.Text(), "Sandbox: "); ok && strings.Contains(what, "deny") {
			log.Info("sandbox violation", "detail", what)
		}
	}
}
