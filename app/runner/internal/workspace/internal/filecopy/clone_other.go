//go:build !darwin && !linux

package filecopy

import "os"

func cloneFile(*os.File, *os.Root, string) bool { return false }
