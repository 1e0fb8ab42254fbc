package capped

import (
	"io"
	"testing"
)

func TestOnlyTheLimitIsKeptAndNoWriteFallsShort(t *testing.T) {
	head, tail := Head{Limit: 4}, Tail{Limit: 4}
	for _, step := range []struct{ write, head, tail string }{
		{"ab", "ab", "ab"},
		{"cde", "abcd", "bcde"},
		{"fghijk", "abcd", "hijk"},
	} {
		if _, err := io.WriteString(io.MultiWriter(&head, &tail), step.write); err != nil {
			t.Fatal(err)
		}
		if head.String() != step.head || tail.String() != step.tail {
			t.Errorf("after %q: kept %q and %q, want %q and %q", step.write, &head, &tail, step.head, step.tail)
		}
	}
}
