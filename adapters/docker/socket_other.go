//go:build !linux

package docker

import "errors"

func makeSocket(string) error { return errors.ErrUnsupported }
