package outbuf

import (
	"bytes"
	"crypto/rand"
	"io"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/matryer/is"
)

func stalledPipe(t *testing.T) (*Writer, *io.PipeReader) {
	reader, pipe := io.Pipe()
	t.Cleanup(func() { reader.Close() })
	return New(pipe), reader
}

func TestOutputOutlastsAStalledReaderWholeAndInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		w, reader := stalledPipe(t)
		want := make([]byte, 3*limit)
		_, _ = rand.Read(want)
		var written atomic.Int64
		go func() {
			for part := range slices.Chunk(want, chunkSize) {
				n, _ := w.Write(part)
				written.Add(int64(n))
			}
		}()
		time.Sleep(time.Hour)
		is.Equal(written.Load(), int64(limit)) // memory is bounded

		got := make([]byte, len(want))
		_, err := io.ReadFull(reader, got)
		is.NoErr(err)
		is.True(bytes.Equal(got, want))
		is.Equal(w.Flush(0), 0)
	})
}

func TestNothingBlocksOnceWaitingHasStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		w, _ := stalledPipe(t)
		_, err := w.Write(make([]byte, limit))
		is.NoErr(err)
		w.Post("notice")
		time.AfterFunc(time.Hour, w.StopWaiting)
		began := time.Now()
		_, err = w.Write([]byte("more"))
		is.NoErr(err)
		is.Equal(time.Since(began), time.Hour)
		is.Equal(w.Flush(time.Second), limit+len("notice")+len("more"))
	})
}

func TestAClosedReaderIsAnError(t *testing.T) {
	is := is.New(t)
	w, reader := stalledPipe(t)
	is.NoErr(reader.Close())
	_, err := w.Write([]byte("x"))
	is.Equal(err, io.ErrClosedPipe)
	is.Equal(w.Flush(0), 0)
}
