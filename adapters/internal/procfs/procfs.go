// Package procfs reads the process table from Linux's /proc.
package procfs

import (
	"bytes"
	"os"
	"strconv"
	"time"
)

// Process is one live process.
type Process struct {
	PID, Parent, Session int
	// CPUTime includes that of the children that it has waited for.
	CPUTime     time.Duration
	MemoryBytes int64
}

// Fields of /proc/PID/stat, counted from the one after the program's name.
const (
	fieldParent   = 1
	fieldSession  = 3
	fieldUserTime = 11
	fieldResident = 21
)

// tick is the unit of times in /proc, on every architecture.
const tick = 10 * time.Millisecond

// All lists the processes that the caller can see.
func All() []Process {
	entries, _ := os.ReadDir("/proc")
	var all []Process
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		// The name may itself hold spaces and brackets.
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		if len(fields) <= fieldResident {
			continue
		}
		number := func(i int) int64 {
			n, _ := strconv.ParseInt(string(fields[i]), 10, 64)
			return n
		}
		process := Process{
			PID: pid, Parent: int(number(fieldParent)), Session: int(number(fieldSession)),
			MemoryBytes: number(fieldResident) * int64(os.Getpagesize()),
		}
		for i := range 4 {
			process.CPUTime += time.Duration(number(fieldUserTime+i)) * tick
		}
		all = append(all, process)
	}
	return all
}

// Tree returns root and all that descends from it.
func Tree(all []Process, root int) []Process {
	var tree []Process
	byParent := map[int][]Process{}
	for _, process := range all {
		if process.PID == root {
			tree = append(tree, process)
		} else {
			byParent[process.Parent] = append(byParent[process.Parent], process)
		}
	}
	for i := 0; i < len(tree); i++ {
		tree = append(tree, byParent[tree[i].PID]...)
	}
	return tree
}
