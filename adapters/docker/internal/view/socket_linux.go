package view

import "syscall"

// makeSocket makes a socket file on which nothing can ever listen.
func makeSocket(path string) error { return syscall.Mknod(path, syscall.S_IFSOCK, 0) }
