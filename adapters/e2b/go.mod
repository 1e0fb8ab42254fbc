module github.com/parallel-cc/parallel-cc/adapters/e2b

go 1.26.0

require (
	connectrpc.com/connect v1.21.1
	github.com/creack/pty v1.1.24
	github.com/matryer/is v1.4.1
	github.com/parallel-cc/parallel-cc/core v0.0.0
)

require google.golang.org/protobuf v1.36.11 // indirect

replace github.com/parallel-cc/parallel-cc/core => ../../core
