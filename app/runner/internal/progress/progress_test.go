package progress

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/matryer/is"
)

func TestOnlyALongStepIsAnnounced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lines := make(chan string, 10)
		for _, takes := range []time.Duration{Delay / 2, time.Minute} {
			done := Step("taking "+takes.String(), func(line string) { lines <- line })
			time.Sleep(takes)
			done()
		}
		time.Sleep(time.Hour)
		is := is.New(t)
		is.Equal(len(lines), 2)
		is.Equal(<-lines, "still taking 1m0s")
		is.Equal(<-lines, "still taking 1m0s, after 35s")
	})
}
