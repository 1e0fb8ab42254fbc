module github.com/parallel-cc/parallel-cc/adapters/native

go 1.26.0

require (
	github.com/matryer/is v1.4.1
	github.com/parallel-cc/parallel-cc/adapters/internal v0.0.0
	github.com/parallel-cc/parallel-cc/core v0.0.0
)

require (
	github.com/creack/pty v1.1.24 // indirect
	golang.org/x/sys v0.50.0 // indirect
)

replace (
	github.com/parallel-cc/parallel-cc/adapters/internal => ../internal
	github.com/parallel-cc/parallel-cc/core => ../../core
)
