package holder

import "syscall"

func peerID(socket uintptr) (int, error) {
	peer, err := syscall.GetsockoptUcred(int(socket), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	return int(peer.Pid), nil
}
