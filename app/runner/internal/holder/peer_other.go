//go:build !linux && !darwin

package holder

import "errors"

func peerID(uintptr) (int, error) { return 0, errors.ErrUnsupported }
