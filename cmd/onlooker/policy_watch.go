package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/spf13/cobra"

	"onlooker/cmd/onlooker/internal/report"
	"onlooker/daemon"
	"onlooker/internal/evidence"
	"onlooker/policy"
)

func watchPolicy(c *cobra.Command, out *output, home daemon.Home, flags *recordingFlags, name, id string) error {
	ctx, stop := interruptible(c)
	defer stop()
	// No save can mend a fault in the arguments, so those end the command.
	if _, err := assignments("--var", flags.vars); err != nil {
		return err
	}
	file, err := home.ReadPolicy(name)
	if err != nil {
		return err
	}
	var named *daemon.Recording
	if id != "" || flags.har != "" {
		named, err = flags.recording(home, id)
		if err != nil {
			return err
		}
	}
	target, err := filepath.EvalSymlinks(file.Path)
	if err != nil {
		return err
	}
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("%s cannot be watched: %w", file.Path, err)
	}
	defer watcher.Close()
	// Watch the folder, because many editors save by replacing the file.
	if err := errors.Join(watcher.Add(filepath.Dir(file.Path)), watcher.Add(filepath.Dir(target))); err != nil {
		return fmt.Errorf("%s cannot be watched: %w", file.Path, err)
	}
	const settle = 50 * time.Millisecond
	for due := time.NewTimer(0); ; {
		select {
		case <-ctx.Done():
			return nil
		case event := <-watcher.Events:
			// Other files are ignored, or a busy log in the same folder would put the judgement off for ever.
			changed := filepath.Base(event.Name)
			isPolicy := strings.EqualFold(changed, filepath.Base(file.Path)) || strings.EqualFold(changed, filepath.Base(target))
			if isPolicy && event.Op != fsnotify.Chmod {
				due.Reset(settle)
			}
		case err := <-watcher.Errors:
			out.warn("a save may have been missed: " + err.Error())
			due.Reset(settle)
		case <-due.C:
			if out.style.Width > 0 {
				out.printf("\x1b[H\x1b[2J")
			}
			if err := showJudgement(out, home, flags, file.Path, named); err != nil {
				out.printf("%s\n", report.PlainLines(err.Error()))
			}
			out.printf("\n%s\n\n", out.style.Faint("Watching "+report.Plain(file.Path)+"; Ctrl-C ends it."))
		}
	}
}

// showJudgement judges a recording, or else whichever is now the latest. While there is none, it only validates.
func showJudgement(out *output, home daemon.Home, flags *recordingFlags, path string, recording *daemon.Recording) (err error) {
	if recording == nil {
		recording, err = home.Recording("")
		if errors.Is(err, daemon.ErrNoSession) {
			return validatePolicy(out, home, flags, path)
		} else if err != nil {
			return err
		}
	}
	judged, err := flags.rejudge(home, path, recording)
	if err != nil {
		return err
	}
	for _, warning := range judged.Policy.Warnings() {
		out.warn(warning)
	}
	result := policy.Judge(judged.Policy, evidence.Join(judged.Stretch.Records), judged.Bodies)
	out.printf("%s\nsession  %s\n", out.style.Result(result), recording.Info.ID)
	return nil
}
