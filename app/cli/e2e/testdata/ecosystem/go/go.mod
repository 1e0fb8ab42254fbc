module example.test/sample

go 1.21

require example.test/half v1.0.0
