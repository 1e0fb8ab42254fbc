//go:build !linux

package view

import "errors"

func makeSocket(string) error { return errors.ErrUnsupported }
