//go:build unix

package ui

import (
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
)

// watchSize sends whenever the terminal's size may have changed.
func watchSize() (changes <-chan os.Signal, stop func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGWINCH)
	return signals, func() { signal.Stop(signals) }
}

// inForeground is also true of a terminal that does no job control for us.
func inForeground(terminal *os.File) bool {
	foreground := true
	withFD(terminal, func(fd int) {
		group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
		foreground = err != nil || group == unix.Getpgrp()
	})
	return foreground
}

func enableEscapes(*os.File) bool { return true }
