module github.com/parallel-cc/parallel-cc/core

go 1.26.0
