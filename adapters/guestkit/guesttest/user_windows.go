package guesttest

import "testing"

// RerunAsUser has nothing to do on Windows, where tests never run as root.
func RerunAsUser(t *testing.T, _ string) { t.Skip("these tests already run as an ordinary user") }
