package cgroup

import (
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/core/policy"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
)

func files(contents map[string]string) Files {
	return func(_ Controller, name string) string { return contents[name] }
}

func TestFind(t *testing.T) {
	is := is.New(t)
	const hybrid = "0::/user.slice\n4:cpu,cpuacct:/a:b\n3:cpuset:/other\n"
	m, found := Find(hybrid, CPU)
	is.True(found && !m.V2())
	is.Equal(m, Membership{Mount: "cpu", Path: "/a:b"})
	m, found = Find(hybrid, Pids)
	is.True(found && m.V2() && m.Path == "/user.slice")
	for _, table := range []string{"", "0::/../outside\n", "3:cpuset:/\n"} {
		_, found = Find(table, CPU)
		is.True(!found)
	}
}

func TestCheck(t *testing.T) {
	want := policy.Limits{MemoryBytes: 1<<20 + 1, CPUs: 0.5, Processes: 40}
	for version, c := range map[string]struct{ tight, loose map[string]string }{
		"v1": {
			map[string]string{"memory.limit_in_bytes": "1048576\n", "cpu.cfs_quota_us": "50000\n", "cpu.cfs_period_us": "100000\n", "pids.max": "40\n"},
			map[string]string{"memory.limit_in_bytes": "9223372036854771712\n", "cpu.cfs_quota_us": "-1\n", "cpu.cfs_period_us": "50000\n", "pids.max": "41\n"},
		},
		"v2": {
			map[string]string{"memory.max": "1048576\n", "cpu.max": "50000 100000\n", "pids.max": "40\n"},
			map[string]string{"memory.max": "max\n", "cpu.max": "max 100000\n", "pids.max": "max\n"},
		},
	} {
		t.Run(version, func(t *testing.T) {
			is := is.New(t)
			is.NoErr(files(c.tight).Check(want))
			is.NoErr(files(c.loose).Check(policy.Limits{}))
			for name, tight := range c.tight {
				for _, wrong := range []string{c.loose[name], ""} {
					c.tight[name] = wrong
					err := files(c.tight).Check(want)
					is.True(err != nil && strings.Contains(err.Error(), "does not show the limit"))
				}
				c.tight[name] = tight
			}
		})
	}
}

func TestExplain(t *testing.T) {
	is := is.New(t)
	for _, read := range []Files{
		files(map[string]string{"memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill 2\n", "pids.events": "max 5\n"}),
		files(map[string]string{"memory.events": "max 9\noom 3\noom_kill 2\noom_group_kill 0\n", "pids.events": "max 5\n"}),
	} {
		is.Equal(read.Events(), Events{MemoryKills: 2, RefusedForks: 5})
		is.Equal(read.Explain(sandbox.Result{ExitCode: 137}, Events{1, 5}), sandbox.Result{ExitCode: 137, OutOfMemory: true})
		is.Equal(read.Explain(sandbox.Result{ExitCode: 2}, Events{1, 4}), sandbox.Result{ExitCode: 2, OutOfProcesses: true})
		is.Equal(read.Explain(sandbox.Result{}, Events{}), sandbox.Result{})
	}
}
