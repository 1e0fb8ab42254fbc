//go:build !linux

package view

// DeviceRules returns none: the engine runs in a virtual machine, which lacks the host's devices.
func (Binds) DeviceRules() []string { return nil }
