package control

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// ownFolder makes sure that nobody else could have put a socket at a path, or could reach one there.
func ownFolder(socket string) error {
	dir := filepath.Dir(socket)
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	owner, known := info.Sys().(*syscall.Stat_t)
	ours := known && int(owner.Uid) == os.Getuid()
	private := info.IsDir() && info.Mode().Perm()&0o077 == 0
	if !ours || !private {
		return fmt.Errorf("%s must be a folder of your own with mode 0700; remove it or correct its mode", dir)
	}
	return nil
}

// Listen opens a socket that only its owner can reach.
func Listen(socket string) (net.Listener, error) {
	if err := os.MkdirAll(filepath.Dir(socket), 0o700); err != nil {
		return nil, err
	} else if err := ownFolder(socket); err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(socket, 0o600); err != nil {
		_ = listener.Close()
		return nil, err
	}
	return listener, nil
}

// Probe returns nil if something of our own is listening on a socket.
func Probe(socket string) error {
	if err := ownFolder(socket); err != nil {
		return err
	}
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return err
	}
	return conn.Close()
}

// NobodyListens reports whether an error of Probe means only that no host is there.
func NobodyListens(err error) bool {
	causes := []error{os.ErrNotExist, syscall.ECONNREFUSED, syscall.ENOTSOCK, syscall.ENOTDIR}
	return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
}
