package standin

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Linux's numbers, spelled out so that the package compiles everywhere.
const (
	sigCont = syscall.Signal(18)
	sigStop = syscall.Signal(19)
)

// task is a living process, as /proc shows it.
type task struct {
	pid, parent  int
	name, state  string
	ticks, pages int64
}

func readTask(pid int) (task, bool) {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	text := string(stat)
	open, shut := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	fields := strings.Fields(text[shut+1:])
	if len(fields) < 22 || fields[0] == "Z" {
		return task{}, false
	}
	number := func(i int) int64 {
		n, _ := strconv.ParseInt(fields[i], 10, 64)
		return n
	}
	return task{
		pid: pid, parent: int(number(1)), name: text[open+1 : shut], state: fields[0],
		ticks: number(11) + number(12) + number(13) + number(14), pages: number(21),
	}, true
}

// processes returns what descends from the machine's bubblewrap, parents first.
func (m *machine) processes() []task {
	entries, _ := os.ReadDir("/proc")
	children := map[int][]task{}
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if t, alive := readTask(pid); alive {
				children[t.parent] = append(children[t.parent], t)
			}
		}
	}
	tree := children[m.bwrap.Process.Pid]
	for i := 0; i < len(tree); i++ {
		tree = append(tree, children[tree[i].pid]...)
	}
	return tree
}

func signal(pid int, sig syscall.Signal) {
	if process, err := os.FindProcess(pid); err == nil {
		_ = process.Signal(sig)
		_ = process.Release()
	}
}

// freeze stops parents before children and thaw goes the other way, so that no
// shell sees a job stop.
func (m *machine) freeze() {
	for allStopped := false; !allStopped; time.Sleep(2 * time.Millisecond) {
		allStopped = true
		for _, t := range m.processes() {
			// A parent that waits in vfork cannot stop before its child goes on.
			if t.name == "bwrap" || t.state == "T" || t.state == "D" && slices.Contains(m.frozen, t.pid) {
				continue
			}
			signal(t.pid, sigStop)
			m.frozen, allStopped = append(m.frozen, t.pid), false
		}
	}
}

func (m *machine) thaw() {
	for _, pid := range slices.Backward(m.frozen) {
		signal(pid, sigCont)
	}
	m.frozen = nil
}

// halt returns when every process is dead. The kernel ends them with the
// namespace's first process, which bubblewrap takes with it.
func (m *machine) halt() {
	if m.bwrap == nil || m.bwrap.ProcessState != nil {
		return
	}
	tree := m.processes()
	_ = m.bwrap.Process.Kill()
	_ = m.bwrap.Wait()
	for _, t := range tree {
		for _, alive := readTask(t.pid); alive; _, alive = readTask(t.pid) {
			time.Sleep(time.Millisecond)
		}
	}
}
