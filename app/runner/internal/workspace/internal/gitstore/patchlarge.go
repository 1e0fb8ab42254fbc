package gitstore

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
)

// largePatcher writes git's binary patches, with a fixed amount of memory.
type largePatcher struct {
	store *Store
	sizes map[string]int64
	// out keeps the first error of a write, and returns it from every later one.
	out *bufio.Writer
}

func (p largePatcher) writeAll(ctx context.Context, changes []change) error {
	for _, c := range changes {
		if err := p.write(ctx, c); err != nil {
			return fmt.Errorf("%s: %w", quotePath(c.new.Path), err)
		}
	}
	return nil
}

func (p largePatcher) write(ctx context.Context, c change) error {
	fmt.Fprintf(p.out, "diff --git %s %s\n", quotePath("a/"+c.old.Path), quotePath("b/"+c.new.Path))
	sameMode := ""
	switch {
	case c.old.Removed():
		fmt.Fprintf(p.out, "new file mode %s\n", c.new.Mode)
	case c.new.Removed():
		fmt.Fprintf(p.out, "deleted file mode %s\n", c.old.Mode)
	case c.old.Mode != c.new.Mode:
		fmt.Fprintf(p.out, "old mode %s\nnew mode %s\n", c.old.Mode, c.new.Mode)
	default:
		sameMode = " " + c.new.Mode
	}
	if c.old.Path != c.new.Path {
		fmt.Fprintf(p.out, "similarity index 100%%\nrename from %s\nrename to %s\n", quotePath(c.old.Path), quotePath(c.new.Path))
	}
	if c.old.ID == c.new.ID {
		return nil
	}
	fmt.Fprintf(p.out, "index %s..%s%s\nGIT binary patch\n", c.old.ID, c.new.ID, sameMode)
	same, err := p.sharedEnds(ctx, c.old, c.new)
	if err != nil {
		return err
	}
	if err := p.hunk(ctx, c.old, c.new, same); err != nil {
		return err
	}
	// The second hunk is for git apply --reverse.
	return p.hunk(ctx, c.new, c.old, same)
}

// ends counts the bytes that two files share at their start and, after those, at their end.
type ends struct{ head, tail int64 }

func (p largePatcher) sharedEnds(ctx context.Context, a, b Entry) (same ends, err error) {
	sizeA, sizeB := p.sizes[a.ID], p.sizes[b.ID]
	// A delta has 32 bits for an offset.
	if max(sizeA, sizeB) > math.MaxUint32 {
		return ends{}, nil
	}
	shorter := min(sizeA, sizeB)
	err = p.compare(ctx, a, b, 0, 0, shorter, func(x, y []byte) bool {
		n := sharedHead(x, y)
		same.head += int64(n)
		return n == len(x)
	})
	if err != nil {
		return ends{}, err
	}
	rest := shorter - same.head
	err = p.compare(ctx, a, b, sizeA-rest, sizeB-rest, rest, func(x, y []byte) bool {
		n := sharedTail(x, y)
		if n < len(x) {
			same.tail = 0
		}
		same.tail += int64(n)
		return true
	})
	return same, err
}

func sharedHead(x, y []byte) (n int) {
	if bytes.Equal(x, y) {
		return len(x)
	}
	for x[n] == y[n] {
		n++
	}
	return n
}

func sharedTail(x, y []byte) (n int) {
	if bytes.Equal(x, y) {
		return len(x)
	}
	for x[len(x)-1-n] == y[len(y)-1-n] {
		n++
	}
	return n
}

// compare gives more the same length of two files, piece by piece, until it returns false.
func (p largePatcher) compare(ctx context.Context, a, b Entry, fromA, fromB, length int64, more func(x, y []byte) bool) error {
	return p.read(ctx, a, fromA, length, func(first io.Reader) error {
		return p.read(ctx, b, fromB, length, func(second io.Reader) error {
			x, y := make([]byte, 64<<10), make([]byte, 64<<10)
			for left := length; left > 0; left -= int64(len(x)) {
				n := min(left, int64(len(x)))
				_, errX := io.ReadFull(first, x[:n])
				_, errY := io.ReadFull(second, y[:n])
				if err := errors.Join(errX, errY); err != nil || !more(x[:n], y[:n]) {
					return err
				}
			}
			return nil
		})
	})
}

// read gives use a part of a file. It does nothing if that part is empty.
func (p largePatcher) read(ctx context.Context, e Entry, offset, length int64, use func(io.Reader) error) error {
	if length == 0 {
		return nil
	}
	return p.store.readLarge(ctx, e.ID, func(content *bufio.Reader) error {
		if _, err := io.CopyN(io.Discard, content, offset); err != nil {
			return err
		}
		if err := use(io.LimitReader(content, length)); err != nil || offset+length < p.sizes[e.ID] {
			return err
		}
		// A wrong checksum, or a failure of git, shows only at the end.
		_, err := io.Copy(io.Discard, content)
		return err
	})
}

// hunk writes how to make one file from another: as a delta, which copies the
// shared ends and inserts the middle, or as the whole file if that is shorter.
func (p largePatcher) hunk(ctx context.Context, from, to Entry, same ends) error {
	fromSize, size := p.sizes[from.ID], p.sizes[to.ID]
	middle := size - same.head - same.tail
	before := binary.AppendUvarint(binary.AppendUvarint(nil, uint64(fromSize)), uint64(size))
	before, after := appendCopy(before, 0, same.head), appendCopy(nil, fromSize-same.tail, same.tail)
	deltaSize := int64(len(before)+len(after)) + middle + (middle+maxInsert-1)/maxInsert
	if deltaSize >= size {
		return p.encode("literal", size, func(w io.Writer) error {
			return p.read(ctx, to, 0, size, func(content io.Reader) error { _, err := io.CopyN(w, content, size); return err })
		})
	}
	return p.encode("delta", deltaSize, func(w io.Writer) error {
		if _, err := w.Write(before); err != nil {
			return err
		}
		if err := p.read(ctx, to, same.head, middle, func(content io.Reader) error { return writeInserts(w, content, middle) }); err != nil {
			return err
		}
		_, err := w.Write(after)
		return err
	})
}

// The most bytes that one instruction of a delta can insert, and copy.
const (
	maxInsert = 1<<7 - 1
	maxCopy   = 1<<24 - 1
)

// appendCopy adds the instructions that copy a part of the old file. Each is
// 0xff, four bytes of offset and three of length, the lowest byte first.
func appendCopy(delta []byte, offset, length int64) []byte {
	for length > 0 {
		n := min(length, maxCopy)
		delta = binary.LittleEndian.AppendUint32(append(delta, 0xff), uint32(offset))
		delta = append(delta, byte(n), byte(n>>8), byte(n>>16))
		offset, length = offset+n, length-n
	}
	return delta
}

// writeInserts writes the instructions that insert content. Each is a length, and that many bytes.
func writeInserts(w io.Writer, content io.Reader, length int64) error {
	var instruction [1 + maxInsert]byte
	for ; length > 0; length -= maxInsert {
		n := min(length, maxInsert)
		instruction[0] = byte(n)
		if _, err := io.ReadFull(content, instruction[1:1+n]); err != nil {
			return err
		}
		if _, err := w.Write(instruction[:1+n]); err != nil {
			return err
		}
	}
	return nil
}

// encode writes a hunk of the size bytes that fill writes: compressed, and then in base 85.
func (p largePatcher) encode(kind string, size int64, fill func(io.Writer) error) error {
	fmt.Fprintf(p.out, "%s %d\n", kind, size)
	lines := &base85Lines{out: p.out}
	compressor, err := zlib.NewWriterLevel(lines, zlib.BestSpeed)
	if err != nil {
		return err
	}
	if err := fill(compressor); err != nil {
		return err
	}
	if err := errors.Join(compressor.Close(), lines.flush()); err != nil {
		return err
	}
	return p.out.WriteByte('\n')
}

// base85Lines encodes the lines of a binary patch. Each starts with a letter that
// counts its bytes. The alphabet is git's own, not that of encoding/ascii85.
type base85Lines struct {
	out     *bufio.Writer
	pending [52]byte
	count   int
}

func (b *base85Lines) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := copy(b.pending[b.count:], rest)
		if b.count, rest = b.count+n, rest[n:]; b.count == len(b.pending) {
			if err := b.flush(); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

func (b *base85Lines) flush() error {
	const (
		letters  = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
		alphabet = "0123456789" + letters + "!#$%&()*+-;<=>?@^_`{|}~"
	)
	if b.count == 0 {
		return nil
	}
	clear(b.pending[b.count:])
	line := append(b.out.AvailableBuffer(), letters[b.count-1])
	for i := 0; i < b.count; i += 4 {
		var digits [5]byte
		for n, value := 4, binary.BigEndian.Uint32(b.pending[i:]); n >= 0; n, value = n-1, value/85 {
			digits[n] = alphabet[value%85]
		}
		line = append(line, digits[:]...)
	}
	b.count = 0
	_, err := b.out.Write(append(line, '\n'))
	return err
}
