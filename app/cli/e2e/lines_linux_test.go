package e2e

import (
	"os"
	"strings"
	"testing"
)

// withScriptedAgent has a shell script play Claude Code, to print what the real one cannot be made to.
func (w *world) withScriptedAgent(script string) {
	w.is.NoErr(os.Chmod(w.write("../bin/claude", "#!/bin/sh\ncat >/dev/null\n"+script+"\n"), 0o755))
	w.setenv("ANTHROPIC_API_KEY", apiKey, "ANTHROPIC_BASE_URL", "http://127.0.0.1:"+w.freePort())
}

func TestAToolNamedWithEmojiFitsTheScreen(t *testing.T) {
	each(t, []string{"bwrap"}, func(w *world) {
		w.setenv("NO_COLOR", "1")
		w.withScriptedAgent(`echo '{"type":"assistant","message":{"content":[{"type":"tool_use","name":"` + strings.Repeat("🔧", 24) +
			`","input":{"command":"` + strings.Repeat("x", 100) + `"}}]}}'; echo '{"type":"result"}'`)
		screen := w.onTerminal(prompt("anything")...).exits(0).stdout.String()
		w.contains(screen, "> "+strings.Repeat("🔧", 11)+"… "+strings.Repeat("x", 53)+"…\r\n", "COMPLETED")
	})
}

func TestAnAgentsLineOfAnyLengthDoesNotFailTheRun(t *testing.T) {
	each(t, []string{"bwrap"}, func(w *world) {
		w.withScriptedAgent(`words() { yes word | head -c 30000000 | tr '\n' ' '; }
			printf '{"type":"assistant","message":{"content":[{"type":"text","text":"'; words; echo '"}]}}'
			printf '{"type":"result","result":"'; words; echo '","total_cost_usd":0.5}'`)
		w.ok(prompt("anything")...)
		record := w.status("last")
		w.is.True(record.Success && record.CostUSD == 0.5)
		w.contains(w.ok("logs", "last", "--lines", "1"), "left out 20.61MiB of one very long message")
	})
}
