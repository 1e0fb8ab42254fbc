//go:build !linux

package access

func kernelJoinsSpellings(string) bool { return true }
