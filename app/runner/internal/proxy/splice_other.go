//go:build !linux

package proxy

// splice leaves the copying to its caller, since only Linux has the system call.
func (*Proxy) splice(_, _ *stream) error { return nil }
