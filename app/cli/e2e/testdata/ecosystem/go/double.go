package sample

import "example.test/half"

func double() int { return half.Value * 2 }
