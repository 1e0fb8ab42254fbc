// Package progress tells the user of a step that takes long, and keeps quiet about one that does not.
package progress

import (
	"fmt"
	"time"
)

const (
	// Delay is how long a step may take unannounced.
	Delay    = 5 * time.Second
	interval = 30 * time.Second
)

// Line is the first notice about a step, such as "collecting the work".
func Line(step string) string { return "still " + step }

// Step sends notices about a step to tell, until done is called.
func Step(step string, tell func(line string)) (done func()) {
	began, finished := time.Now(), make(chan struct{})
	first := time.AfterFunc(Delay, func() {
		for line := Line(step); ; line = fmt.Sprintf("%s, after %s", Line(step), time.Since(began).Round(time.Second)) {
			tell(line)
			select {
			case <-finished:
				return
			case <-time.After(interval):
			}
		}
	})
	return func() {
		first.Stop()
		close(finished)
	}
}
