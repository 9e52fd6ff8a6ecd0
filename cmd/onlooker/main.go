// Command onlooker is an independent witness for browser agents. docs/commands.md describes each command.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"onlooker/cmd/onlooker/internal/report"
	"onlooker/daemon"
	"onlooker/internal/evidence"
	"onlooker/policy"
	"onlooker/receipts"
)

// The exit codes.
const (
	exitVerified     = 0
	exitFailed       = 1
	exitUsage        = 2
	exitInconclusive = 3
	exitUnsound      = 4
	exitInterrupted  = signalBase + int(syscall.SIGINT)
)

// exitCode ends a command that has already said all it has to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

func exitFor(verdict policy.Verdict) error {
	switch verdict {
	case policy.Verified:
		return exitCode(exitVerified)
	case policy.Failed:
		return exitCode(exitFailed)
	}
	return exitCode(exitInconclusive)
}

// ballast is never touched, so it takes no memory. It keeps the collector from running hundreds of
// times a second on the small heap of a busy proxy.
var ballast = make([]byte, 12<<20)

func main() {
	code := execute(os.Args[1:])
	runtime.KeepAlive(ballast)
	os.Exit(code)
}

func execute(arguments []string) int {
	out := newOutput(os.Stdout, os.Stderr)
	root := rootCommand(out)
	root.SetArgs(arguments)
	err := root.ExecuteContext(context.Background())
	out.clearProgress()
	if code, ok := errors.AsType[exitCode](err); ok || err == nil {
		return int(code)
	}
	fmt.Fprintln(out.stderr, "onlooker:", report.PlainLines(err.Error()))
	if out.json && !out.wroteJSON {
		_ = out.writeJSON(map[string]string{"error": err.Error()})
	}
	if _, unsound := errors.AsType[*receipts.Error](err); unsound || errors.Is(err, evidence.ErrBrokenChain) {
		return exitUnsound
	}
	return exitUsage
}

func rootCommand(out *output) *cobra.Command {
	root := &cobra.Command{
		Use:   "onlooker",
		Short: "An independent witness for browser agents",
		Long: `onlooker records everything that an agent's browser sends and shows, judges it against a
policy and its own fresh read of the record, and signs a receipt that anyone can check.

Exit codes: 0 verified, 1 failed, 2 wrong usage or set-up, 3 inconclusive, 4 unsound receipt.`,
		Example:       "  onlooker demo\n  onlooker run --policy order.toml -- node my-agent.js",
		SilenceErrors: true,
		SilenceUsage:  true,
		Version:       daemon.Version,
	}
	root.PersistentFlags().BoolVar(&out.json, "json", false, "print one JSON value and nothing else")
	root.SetFlagErrorFunc(func(c *cobra.Command, err error) error { return fmt.Errorf("%w; see %s --help", err, c.CommandPath()) })
	cobra.EnableCommandSorting = false
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Judge a task:", []*cobra.Command{demoCommand(out), runCommand(out), startCommand(out), checkCommand(out), finishCommand(out), verifyCommand(out)}},
		{"Read what happened:", []*cobra.Command{uiCommand(out), sessionsCommand(out), logCommand(out), exportCommand(out), receiptCommand(out), policyCommand(out)}},
		{"Plug into an agent:", []*cobra.Command{setupCommand(out), mcpCommand(out), hookCommand(out)}},
		{"Keep a witness running:", []*cobra.Command{daemonCommand(out), statusCommand(out), stopCommand(out), envCommand(out), serviceCommand(out), doctorCommand(out)}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(versionCommand(out), manualCommand(out))
	return root
}

// group makes a command that only holds others. Unlike cobra's default, a mistyped one is an error.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	c := &cobra.Command{Use: use, Short: short, RunE: func(c *cobra.Command, arguments []string) error {
		if len(arguments) == 0 {
			return fmt.Errorf("%s needs a command; see %s --help", c.CommandPath(), c.CommandPath())
		}
		return fmt.Errorf("%s has no command %q; see %s --help", c.CommandPath(), arguments[0], c.CommandPath())
	}}
	c.AddCommand(commands...)
	return c
}

// takes bounds the number of a command's arguments.
func takes(least, most int) cobra.PositionalArgs {
	return func(c *cobra.Command, arguments []string) error {
		if len(arguments) < least || len(arguments) > most {
			return fmt.Errorf("usage: %s", c.UseLine())
		}
		return nil
	}
}

// optional returns a command's one argument, which may have been left out.
func optional(arguments []string) string {
	if len(arguments) > 0 {
		return arguments[0]
	}
	return ""
}

// interruptible returns a context that ends at the first interrupt. A second one ends the process.
func interruptible(c *cobra.Command) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(c.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
