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
	"onlooker/internal/tomldoc"
	"onlooker/policy"
)

func policyCheckCommand(out *output) *cobra.Command {
	var flags recordingFlags
	var watch bool
	c := &cobra.Command{
		Use:   "check FILE [--watch [ID]]",
		Short: "Validate a policy, and report every fault with its line",
		Long:  "Validates a policy. With --watch it also judges a recording, by default the latest, again each time that the file is saved.",
		Args:  takes(1, 2),
		RunE: withHome(func(c *cobra.Command, home daemon.Home, arguments []string) error {
			switch {
			case watch && out.json:
				return errors.New("--watch prints more than one result, so it cannot go with --json")
			case watch:
				return watchPolicy(c, out, home, &flags, arguments[0], optional(arguments[1:]))
			case len(arguments) > 1 || flags.har != "":
				return errors.New("a recording goes with --watch; to judge one once, use onlooker verify --session or --har")
			}
			return validatePolicy(out, home, &flags, arguments[0])
		}),
	}
	c.Flags().BoolVarP(&watch, "watch", "w", false, "judge a recording again at each save, until interrupted")
	flags.addVars(c)
	flags.addHAR(c)
	return c
}

func validatePolicy(out *output, home daemon.Home, flags *recordingFlags, name string) error {
	vars, err := assignments("--var", flags.vars)
	if err != nil {
		return err
	}
	file, err := home.ReadPolicy(name)
	if err != nil {
		return err
	}
	p, err := policy.Parse(file.Path, file.Text, policy.Options{Vars: vars, Accept: flags.accept})
	if problems, ok := errors.AsType[tomldoc.Problems](err); ok && out.json {
		_ = out.writeJSON(map[string]any{"valid": false, "error": err.Error(), "problems": problems})
	}
	if err != nil {
		return err
	}
	for _, warning := range p.Warnings() {
		out.warn(warning)
	}
	return out.say(map[string]any{"valid": true, "task": p.Task(), "origin": p.Origins(), "checks": p.Checks(), "warnings": p.Warnings()},
		"%s is valid: %s\n", report.Plain(file.Path), report.Plain(strings.Join(p.Checks(), ", ")))
}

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
		if named, err = flags.recording(home, id); err != nil {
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
	// The folder, because many editors save by replacing the file.
	if err := errors.Join(watcher.Add(filepath.Dir(file.Path)), watcher.Add(filepath.Dir(target))); err != nil {
		return fmt.Errorf("%s cannot be watched: %w", file.Path, err)
	}
	const settle = 50 * time.Millisecond
	for due := time.NewTimer(0); ; {
		select {
		case <-ctx.Done():
			return nil
		case event := <-watcher.Events:
			// A busy neighbour, such as a log, must not put the judgement off.
			changed := filepath.Base(event.Name)
			if event.Op != fsnotify.Chmod && (strings.EqualFold(changed, filepath.Base(file.Path)) || strings.EqualFold(changed, filepath.Base(target))) {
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
		if recording, err = home.Recording(""); errors.Is(err, daemon.ErrNoSession) {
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
