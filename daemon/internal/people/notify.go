package people

import (
	"context"
	"os/exec"
	"runtime"
	"time"

	"onlooker/witness"
)

const notifyTimeout = 15 * time.Second

// Notify raises a desktop notification, where there is a desktop. The text is an argument, never part of a script.
func Notify(ctx context.Context, text string) {
	if !witness.HasDisplay() {
		return
	}
	text += ". Open it with: onlooker ui"
	command := []string{"notify-send", "--", "onlooker", text}
	if runtime.GOOS == "darwin" {
		command = []string{"osascript", "-e", "on run argv",
			"-e", `display notification (item 1 of argv) with title "onlooker"`, "-e", "end run", text}
	}
	go func() {
		ctx, cancel := context.WithTimeout(ctx, notifyTimeout)
		defer cancel()
		_ = exec.CommandContext(ctx, command[0], command[1:]...).Run() // the dashboard shows it either way
	}()
}
