//go:build !darwin

package filecopy

import "os"

// cloneFile has no work here: see copyContent.
func cloneFile(*os.File, *os.Root, string) bool { return false }
