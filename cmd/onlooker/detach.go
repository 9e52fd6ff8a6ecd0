package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"onlooker/daemon"
)

// A detached daemon is given a pipe on this descriptor. It writes "ready" there, or why it cannot start.
const (
	readyDescriptor = 3
	readyWord       = "ready"
)

// tellParent is how a detached daemon says that it is ready, or why it is not.
func tellParent(startErr error) {
	parent := os.NewFile(readyDescriptor, "ready")
	_, _ = fmt.Fprint(parent, cmp.Or(startErr, errors.New(readyWord)))
	_ = parent.Close()
}

// startDetached starts a daemon in the background, and returns when it is ready.
func startDetached(home daemon.Home, headless bool) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	logFile, err := openLog(home.LogFile())
	if err != nil {
		return fmt.Errorf("the daemon's log cannot be written: %w; make that folder writable, or set ONLOOKER_HOME", err)
	}
	defer logFile.Close()
	fromChild, toParent, err := os.Pipe()
	if err != nil {
		return err
	}
	defer fromChild.Close()
	child := exec.Command(self, "daemon", "--detached", fmt.Sprintf("--headless=%t", headless))
	child.Stderr, child.ExtraFiles, child.Dir = logFile, []*os.File{toParent}, "/"
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if os.Getenv("ONLOOKER_HOME") != "" { // it may be relative, and the child starts in another folder
		child.Env = append(os.Environ(), "ONLOOKER_HOME="+home.State)
	}
	if err := errors.Join(child.Start(), toParent.Close()); err != nil {
		return err
	}
	said, err := io.ReadAll(fromChild)
	if string(said) == readyWord {
		return child.Process.Release()
	}
	_ = child.Wait()
	reason := cmp.Or(strings.TrimSpace(string(said)), "the daemon died as it started; see "+home.LogFile())
	return cmp.Or(err, errors.New(reason))
}

func openLog(path string) (*os.File, error) {
	const largest = 4 << 20
	if info, err := os.Stat(path); err == nil && info.Size() > largest {
		_ = os.Rename(path, path+".old")
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}
