//go:build unix && !linux

package guest

// Only Linux lets the guest adopt orphans and filter system calls. Elsewhere a
// command's process group is all that can be ended, and Seatbelt confines.

func killSession(int) {}

func killOrphans() {}

func confine(bool) error { return nil }

func dropCapabilities() error { return nil }
