package gitstore

import (
	"bufio"
	"compress/zlib"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/safefs"
)

// reading gives read the output of git as it comes. Where git fails, so does the
// Read that would have met the end. If read returns sooner, git is stopped.
func (v *Store) reading(ctx context.Context, stdin string, args []string, read func(*bufio.Reader) error) error {
	ctx, cancel := context.WithCancel(ctx)
	r, w := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, err := v.git.Stream(ctx, strings.NewReader(stdin), w, args...)
		w.CloseWithError(err)
	}()
	err := read(bufio.NewReaderSize(r, 64<<10))
	cancel()
	r.Close()
	<-ended
	return err
}

// readSize reads the line that `git cat-file --batch` prints about an object.
func readSize(out *bufio.Reader, id string) (int64, error) {
	line, err := out.ReadString('\n')
	if err != nil {
		return 0, err
	}
	f := strings.Fields(line)
	if len(f) != 3 || f[0] != id {
		return 0, fmt.Errorf("the object %s is missing or damaged", id)
	}
	return strconv.ParseInt(f[2], 10, 64)
}

// sizes returns the size of each object, in one process.
func (v *Store) sizes(ctx context.Context, ids []string) (map[string]int64, error) {
	sizes := map[string]int64{}
	if len(ids) == 0 {
		return sizes, nil
	}
	return sizes, v.reading(ctx, revList(ids), []string{"cat-file", "--buffer", "--batch-check"}, func(out *bufio.Reader) (err error) {
		for _, id := range ids {
			if sizes[id], err = readSize(out, id); err != nil {
				return err
			}
		}
		return nil
	})
}

// eachObject gives use the content of each object, in one process. use must read all of it.
func (v *Store) eachObject(ctx context.Context, ids []string, use func(id string, content io.Reader) error) error {
	if len(ids) == 0 {
		return nil
	}
	return v.reading(ctx, revList(ids), []string{"cat-file", "--buffer", "--batch"}, func(out *bufio.Reader) error {
		for _, id := range ids {
			size, err := readSize(out, id)
			if err != nil {
				return err
			}
			if err := use(id, io.LimitReader(out, size)); err != nil {
				return err
			}
			// The line break after the content is missing if that was cut short.
			if _, err := out.Discard(1); err != nil {
				return err
			}
		}
		return nil
	})
}

// readLarge gives read the content of a blob without holding it in memory.
func (v *Store) readLarge(ctx context.Context, id string, read func(*bufio.Reader) error) error {
	// git streams an object from a pack, but maps all of a loose one into its memory.
	// The size on disk tells which copy git would take, if there are several.
	onDisk, err := v.git.Line(ctx, id+"\n", "cat-file", "--batch-check=%(objectsize:disk)")
	if err != nil {
		return err
	}
	for _, dir := range v.objectDirs() {
		file, err := safefs.OpenIn(dir, id[:2]+"/"+id[2:])
		if err != nil {
			continue
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && strconv.FormatInt(info.Size(), 10) == onDisk {
			return readLoose(untilDone{ctx, file}, read)
		}
	}
	return v.reading(ctx, "", []string{"cat-file", "blob", id}, read)
}

// readLoose reads a loose object: its type and size, a NUL and its content, all compressed.
func readLoose(file io.Reader, read func(*bufio.Reader) error) error {
	inflated, err := zlib.NewReader(bufio.NewReaderSize(file, 64<<10))
	if err != nil {
		return err
	}
	content := bufio.NewReaderSize(inflated, 64<<10)
	if _, err := content.ReadSlice(0); err != nil {
		return err
	}
	return read(content)
}

// untilDone is a reader that fails once its context has ended.
type untilDone struct {
	ctx context.Context
	r   io.Reader
}

func (u untilDone) Read(p []byte) (int, error) {
	if err := u.ctx.Err(); err != nil {
		return 0, err
	}
	return u.r.Read(p)
}
