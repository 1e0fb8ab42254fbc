// Package capped keeps a bounded part of output that a sandbox or a tool could make endless.
// Its writers never fail, so that the program that writes goes on.
package capped

// Head is a writer that keeps the first Limit bytes.
type Head struct {
	Limit int
	kept  []byte
}

func (h *Head) Write(p []byte) (int, error) {
	h.kept = append(h.kept, p[:min(len(p), h.Limit-len(h.kept))]...)
	return len(p), nil
}

func (h *Head) String() string { return string(h.kept) }

// Tail is a writer that keeps the last Limit bytes.
type Tail struct {
	Limit int
	kept  []byte
}

func (t *Tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	t.kept = t.kept[max(0, len(t.kept)-t.Limit):]
	return len(p), nil
}

func (t *Tail) String() string { return string(t.kept) }
