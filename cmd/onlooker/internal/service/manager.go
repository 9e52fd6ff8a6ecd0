package service

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"

	"onlooker/daemon"
)

// Installed reports whether a definition has been written.
func (s *Service) Installed() bool {
	_, err := os.Stat(s.Path)
	return !errors.Is(err, fs.ErrNotExist)
}

// Install writes the definition and starts it. If the manager refuses, an earlier definition is put back.
func (s *Service) Install() error {
	manager := s.enable[0][0]
	if _, err := exec.LookPath(manager); err != nil {
		return fmt.Errorf("there is no %s here, so nothing was installed; "+
			"use onlooker daemon --detach, or have your own supervisor run onlooker daemon", manager)
	}
	earlier, err := os.ReadFile(s.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := daemon.WriteFile(s.Path, []byte(s.Definition)); err != nil {
		return err
	}
	_ = run(s.makeWay)
	refusal := run(s.enable)
	if refusal == nil {
		return nil
	}
	state := "is written"
	if len(earlier) > 0 {
		if err := daemon.WriteFile(s.Path, earlier); err != nil {
			return errors.Join(refusal, err)
		}
		_ = run(s.enable) // the attempt may have stopped the earlier service
		state = "is as it was"
	}
	const remedy = "run onlooker service install again in your own login session, or use onlooker daemon --detach"
	return fmt.Errorf("the service was not started (%w). %s %s; %s", refusal, s.Path, state, remedy)
}

// Disable stops the service, and keeps it from starting at login.
func (s *Service) Disable() error { return run(s.disable) }

func run(commands [][]string) error {
	for _, command := range commands {
		if output, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			return errors.New(strings.Join(command, " ") + ": " + cmp.Or(strings.TrimSpace(string(output)), err.Error()))
		}
	}
	return nil
}
