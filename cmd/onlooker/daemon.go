package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"onlooker/cmd/onlooker/internal/dashboard"
	"onlooker/daemon"
)

// A detached daemon is given a pipe on this descriptor. It writes "ready" there, or why it cannot start.
const (
	readyDescriptor = 3
	readyWord       = "ready"
)

func daemonCommand(out *output) *cobra.Command {
	var detach, detached, headless bool
	c := &cobra.Command{
		Use:     "daemon",
		Short:   "Run the background witness, which is always recording",
		Long:    "Runs the home's daemon in the foreground. Its browser starts on first use, and keeps its logins.",
		Example: "  onlooker daemon --detach\n  eval \"$(onlooker env)\"",
		Args:    takes(0, 0),
		RunE: withHome(func(c *cobra.Command, home daemon.Home, _ []string) error {
			if detach {
				if err := startDetached(home, headless); err != nil {
					return err
				}
				return showStatus(c, out, home)
			}
			ctx, stop := interruptible(c)
			defer stop()
			syscall.Umask(0o077) // for the files that the browser makes in its profile
			host, err := daemon.Start(home, daemon.Options{Headless: headless, Dashboard: dashboard.New, Logger: log.New(out.stderr, "", log.LstdFlags)})
			if detached {
				parent := os.NewFile(readyDescriptor, "ready")
				_, _ = fmt.Fprint(parent, cmp.Or(err, errors.New(readyWord)))
				_ = parent.Close()
			}
			if err != nil {
				return err
			}
			defer host.Close()
			if err := showStatus(c, out, home); err != nil {
				return err
			}
			select {
			case <-ctx.Done():
			case <-host.Done():
			}
			return nil
		}),
	}
	c.Flags().BoolVarP(&detach, "detach", "d", false, "run in the background, and return when it is ready")
	c.Flags().BoolVar(&headless, "headless", false, "open no window (the default where there is no display)")
	c.Flags().BoolVar(&detached, "detached", false, "")
	_ = c.Flags().MarkHidden("detached")
	return c
}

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
	word, tell, err := os.Pipe()
	if err != nil {
		return err
	}
	defer word.Close()
	child := exec.Command(self, "daemon", "--detached", fmt.Sprintf("--headless=%t", headless))
	child.Stderr, child.ExtraFiles, child.Dir = logFile, []*os.File{tell}, "/"
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if os.Getenv("ONLOOKER_HOME") != "" { // it may be relative
		child.Env = append(os.Environ(), "ONLOOKER_HOME="+home.State)
	}
	if err := errors.Join(child.Start(), tell.Close()); err != nil {
		return err
	}
	said, err := io.ReadAll(word)
	if string(said) == readyWord {
		return child.Process.Release()
	}
	_ = child.Wait()
	return cmp.Or(err, errors.New(cmp.Or(strings.TrimSpace(string(said)), "the daemon died as it started; see "+home.LogFile())))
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
