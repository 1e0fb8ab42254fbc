package holder

import "golang.org/x/sys/unix"

func peerID(socket uintptr) (int, error) {
	return unix.GetsockoptInt(int(socket), unix.SOL_LOCAL, unix.LOCAL_PEERPID)
}
