package readback

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"onlooker/internal/evidence"
)

// Workplace is the folder and environment of the caller who allowed commands.
type Workplace struct {
	Dir string
	Env []string
}

// mostOutput bounds each of a command's two outputs.
const mostOutput = 4 << 20

var errTooMuchOutput = errors.New("it printed more than the limit of 4 MiB")

// output keeps what a command prints, and ends the command if that is too much.
type output struct {
	data []byte
	end  context.CancelCauseFunc
}

func (o *output) Write(p []byte) (int, error) {
	if len(o.data)+len(p) > mostOutput {
		o.end(errTooMuchOutput)
		return 0, errTooMuchOutput
	}
	o.data = append(o.data, p...)
	return len(p), nil
}

// runCommand makes a read of a command's standard output.
func (s *Sender) runCommand(ctx context.Context, recorded []string, read *evidence.Read) error {
	place := s.Workplace.Load()
	if place == nil {
		return errors.New("commands are not allowed; give --allow-commands")
	}
	arguments := make([]string, len(recorded))
	for i, argument := range recorded {
		revealed, isKnown := s.Recorder.Redactor.Reveal(argument, func(secret string) string { return secret })
		if !isKnown {
			return errors.New("its arguments hold a secret that is no longer known")
		}
		arguments[i] = revealed
	}
	printed, err := place.run(ctx, arguments)
	if err != nil {
		return err
	}
	// sqlite3 -json prints nothing for no rows. Any other silence is not taken for an empty list.
	if len(printed) == 0 && (slices.Contains(arguments, "-json") || slices.Contains(arguments, "--json")) {
		printed = []byte("[]")
	}
	contentType := http.DetectContentType(printed)
	if json.Valid(printed) {
		contentType = "application/json"
	}
	read.Status, read.Body = http.StatusOK, evidence.NewBody(printed, contentType)
	return nil
}

// run returns what a command printed. Its whole process group has been ended by then.
func (w *Workplace) run(ctx context.Context, arguments []string) ([]byte, error) {
	program, err := w.find(arguments[0])
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, Timeout, fmt.Errorf("it did not end within %s", Timeout))
	defer cancel()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	stdout, stderr := &output{end: end}, &output{end: end}
	command := exec.CommandContext(ctx, program, arguments[1:]...)
	command.Dir, command.Env = w.Dir, append([]string{}, w.Env...) // nil would mean the daemon's own
	command.Stdout, command.Stderr = stdout, stderr
	command.SysProcAttr, command.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, time.Second
	if err := command.Start(); err != nil {
		return nil, err
	}
	err = command.Wait()
	_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL) // it fails if nothing is left
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, exec.ErrWaitDelay):
		return nil, errors.New("it left a process behind that could still print")
	case err != nil:
		const mostQuoted = 4 << 10
		said := strings.TrimSpace(string(stderr.data[:min(len(stderr.data), mostQuoted)]))
		return nil, fmt.Errorf("%w: %s", err, cmp.Or(strings.ToValidUTF8(said, "?"), "it printed no error"))
	}
	return stdout.data, nil
}

// find looks a program up in the caller's PATH. exec.LookPath alone would use the daemon's.
func (w *Workplace) find(name string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	var path string
	for _, entry := range w.Env {
		if value, isPath := strings.CutPrefix(entry, "PATH="); isPath {
			path = value
		}
	}
	for _, folder := range filepath.SplitList(path) {
		if program, err := exec.LookPath(filepath.Join(folder, name)); err == nil && filepath.IsAbs(folder) {
			return program, nil
		}
	}
	return "", fmt.Errorf("%s is not in PATH", name)
}
