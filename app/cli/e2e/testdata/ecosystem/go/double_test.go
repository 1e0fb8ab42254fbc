package sample

import "testing"

func TestDouble(t *testing.T) {
	t.Log("result:", double())
	if double() != 42 {
		t.Fail()
	}
}
