//go:build !windows

package proxy

func (b *bundle) addSystemRoots() { b.addFile(systemBundlePath()) }
