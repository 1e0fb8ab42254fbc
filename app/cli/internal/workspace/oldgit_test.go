//go:build unix

package workspace_test

import "os"

const oldGitVariable = "PARALLEL_CC_TEST_OLD_GIT"

func underOldGit() bool { return os.Getenv(oldGitVariable) != "" }
