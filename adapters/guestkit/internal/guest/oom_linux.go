package guest

import (
	"bytes"
	"os"
	"strconv"
)

// When memory runs out, the kernel kills the process with the highest score.
// Commands go first, so that the guest can report it. The guest comes next,
// ahead of the host's programs: only its end frees the sandbox's tmpfs.
const (
	commandOOMScore = 1000
	guestOOMScore   = 500
)

// oomScore is the guest's oom_score_adj, which its children inherit.
type oomScore struct {
	file    *os.File
	resting int
}

// setUpOOMScore must precede confine, after which only root could open the
// file. Where /proc refuses, the sandbox runs with the score that it has.
func setUpOOMScore() oomScore {
	file, err := os.OpenFile("/proc/self/oom_score_adj", os.O_RDWR, 0)
	if err != nil {
		return oomScore{}
	}
	var text [8]byte
	n, _ := file.Read(text[:])
	inherited, _ := strconv.Atoi(string(bytes.TrimSpace(text[:n])))
	score := oomScore{file, max(inherited, guestOOMScore)}
	score.set(score.resting)
	return score
}

// raise gives the guest the score of a command for as long as it takes to start
// one. Setting the child's score afterwards would miss what it had forked by then.
func (s oomScore) raise() (restore func()) {
	s.set(commandOOMScore)
	return func() { s.set(s.resting) }
}

func (s oomScore) set(score int) {
	if s.file != nil {
		_, _ = s.file.WriteString(strconv.Itoa(score))
	}
}
