package workspace

import "github.com/parallel-cc/parallel-cc/app/runner/internal/workspace/internal/git"

// CheckGitVersion returns the error that a run would get from a git of this version, if any.
func CheckGitVersion(version string) error { return git.CheckVersion(version) }
