// Package runner runs a command, or a coding agent with a prompt, in a sandbox
// under a policy. It is all of parallel-cc but the command line: the proxy and
// its secrets, the workspace, and the records that let a run be recovered.
//
// [Run] does one run from start to end. [Start] gives the steps one by one, and
// so a sandbox that stays. [StartBatch] runs many tasks side by side, and
// [Background] leaves runs to a process that outlives this one. Package
// [github.com/parallel-cc/parallel-cc/app/runner/runs] finds, stops and recovers them.
//
// Errors carry the user's next step: see package
// [github.com/parallel-cc/parallel-cc/core/advice].
package runner
