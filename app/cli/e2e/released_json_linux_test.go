package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
)

// jsonFields lists the path and type of each value in a document.
func (w *world) jsonFields(path string, value json.RawMessage) []string {
	switch value[0] {
	case '{':
		var fields []string
		for name, member := range decode[map[string]json.RawMessage](w, string(value)) {
			fields = append(fields, w.jsonFields(path+"."+name, member)...)
		}
		return fields
	case '[':
		fields := []string{path + " list"}
		for _, item := range decode[[]json.RawMessage](w, string(value)) {
			fields = append(fields, w.jsonFields(path+"[]", item)...)
		}
		return fields
	case '"':
		return []string{path + " string"}
	case 't', 'f':
		return []string{path + " boolean"}
	case 'n':
		return []string{path + " null"}
	default:
		return []string{path + " number"}
	}
}

// documents gathers the exit status and the JSON fields of one command after another.
type documents struct {
	*world
	facts []string
}

// varying fields are left out when they are zero, which in a short run is a matter of chance.
var varying = []string{"cpuTimeMs", "memoryBytes", "sandboxCostUsd"}

// observe runs a command with --json. Of the varying fields it notes only those that are certain here.
func (d *documents) observe(name string, args []string, certain ...string) {
	d.Helper()
	p := d.start(append([]string{"--json"}, args...)...)
	d.facts = append(d.facts, fmt.Sprintf("%s: exits with %d", name, p.wait()))
	for _, field := range d.jsonFields("", decode[json.RawMessage](d.world, p.stdout.String())) {
		if !slices.ContainsFunc(varying, func(v string) bool { return strings.Contains(field, v) && !slices.Contains(certain, v) }) {
			d.facts = append(d.facts, name+": "+field)
		}
	}
}

func (d *documents) observeLine(line string, certain ...string) {
	d.Helper()
	d.observe(line, strings.Fields(line), certain...)
}

func TestReleasedJSONAndExitStatuses(t *testing.T) {
	withRelease(t, func(w *world) {
		d := &documents{world: w}
		d.observeMachine()
		d.observeRuns()
		d.observeKeptSandbox()
		d.observeAgent()
		d.observeCloud()
		w.keepsReleased("json.txt", d.facts)
	})
}

func (d *documents) observeMachine() {
	d.write("../earlier.json", `{"network":{"allowedDomains":["allowed.example.test"]}}`)
	for _, line := range []string{
		"list", "providers", "doctor", "nonesuch", "config validate", "config import ../earlier.json",
		"config init", "config show", "config validate ../earlier.json", "run --dry-run --provider docker --fallback native -- true",
	} {
		d.observeLine(line)
	}
	project := d.write(".parallel-cc.hcl", `network { allow = ["allowed.example.test"] }`)
	d.observeLine("config trust --yes")
	d.is.NoErr(os.Remove(project))
}

func (d *documents) observeRuns() {
	listener, err := net.Listen("tcp", "127.0.0.2:0")
	d.is.NoErr(err)
	d.Cleanup(func() { _ = listener.Close() })
	go func() { _ = http.Serve(listener, http.NotFoundHandler()) }()

	d.observe("run that fails", script("exit 3"))
	d.observe("run that times out", script("sleep 300", "--timeout", "1s"))
	d.observe("run of a missing program", []string{"run", "--", "./nonesuch"})
	d.observe("run of a plain file", []string{"run", "--", "./README"})
	d.observe("run that is blocked", script("curl -s http://blocked.example.test/"))
	d.observe("run that uses a host", script("curl -s http://"+listener.Addr().String(), "--allow-host", "*", "--allow-host", listener.Addr().String()))
	d.observe("run with a warning", script("echo x >work && git stash -qu", "--branch", "stashed"))
	d.observe("run after a fallback", script("echo x >work", "--branch", "work", "--provider", "docker", "--fallback", "native"))
	for _, line := range []string{"diff last", "download last --output ../out", "apply last"} {
		d.observeLine(line)
	}
	d.observe("run --detach", script("until test -e go; do sleep 0.05; done", "--detach"))
	d.write("go", "")
	d.observeLine("logs last --follow")
	d.sh("rm go work")
}

func (d *documents) observeKeptSandbox() {
	d.observeLine("create --branch kept")
	d.observe("exec", in("last", "i=0; while test $i -lt 100000; do i=$((i+1)); done; echo x >work"))
	d.observeLine("cp README last:copy")
	d.observeLine("status last", "cpuTimeMs", "memoryBytes")
	d.observeLine("kill last")
	d.observe("list of runs", []string{"list"})
}

func (d *documents) observeAgent() {
	d.withScriptedAgent(`cat /proc/sys/kernel/random/uuid >clash; echo '{"type":"result","num_turns":2,"total_cost_usd":0.5}'`)
	d.observeLine("run --branch agent --prompt one")
	d.observeLine("run --task one --task two")
	d.withScriptedAgent(`echo '{"type":"result","is_error":true}'`)
	d.observeLine("run --task failing")
}

func (d *documents) observeCloud() {
	d.useCloud()
	d.ok("create", "--provider", "e2b")
	d.ok(in("last", "echo inside >README")...)
	d.write("README", "outside\n")
	d.observe("kill with a conflict", []string{"kill", "last"}, "sandboxCostUsd")
	d.observeLine("prune --all")
}
