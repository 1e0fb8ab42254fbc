//go:build !windows

package certs

func (b *bundle) addSystemRoots() { b.addFile(systemBundlePath()) }
