package wire

// GuestThreads is about how many threads the guest keeps. A limit on a sandbox's
// processes counts them too, so it must be that much above the commands' own.
const GuestThreads = 16

// Limits bound a runaway command. A zero field sets no bound.
type Limits struct {
	// Processes is the most processes and threads in the sandbox.
	Processes      int
	ProcessLimiter Limiter
	// TempBytes bounds each of TempDirs. Where the file system itself is larger,
	// the guest measures the folder and kills the commands that overfill it.
	TempBytes int64
	TempDirs  []TempDir
	// SpareDisk lowers TempBytes, for a folder on disk, to half of the free space.
	SpareDisk bool
}

// Limiter says what enforces a limit on processes.
type Limiter uint8

// The limiters.
const (
	// ByCgroup leaves it to a cgroup, in which the provider has started the guest.
	ByCgroup Limiter = iota
	// ByRlimit has the guest set RLIMIT_NPROC.
	ByRlimit
	// ByCounting has the guest count several times a second, and kill the commands when there are too many.
	ByCounting
)

// TempDir is a folder for temporary files.
type TempDir struct {
	Path Text
	// InMemory means that the folder is a tmpfs of its own.
	InMemory bool
}

// Exhausted names the limits that a command has met.
type Exhausted struct{ Processes, TempSpace bool }
