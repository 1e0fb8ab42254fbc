module github.com/parallel-cc/parallel-cc/app/internal

go 1.26.0

require (
	github.com/matryer/is v1.4.1
	github.com/rivo/uniseg v0.4.7
	pgregory.net/rapid v1.3.0
)

require github.com/parallel-cc/parallel-cc/core v0.0.0

replace github.com/parallel-cc/parallel-cc/core => ../../core
