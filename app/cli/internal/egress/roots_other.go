//go:build !windows

package egress

func (b *bundle) addSystemRoots() { b.addFile(systemBundlePath()) }
