package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"onlooker/daemon"
	"onlooker/internal/tomldoc"
)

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

// withHome adapts a command that needs the home.
func withHome(run func(c *cobra.Command, home daemon.Home, arguments []string) error) func(*cobra.Command, []string) error {
	return func(c *cobra.Command, arguments []string) error {
		home, err := daemon.FindHome()
		if err != nil {
			return err
		}
		return run(c, home, arguments)
	}
}

// duration is a flag that takes seconds or a duration.
type duration time.Duration

func (d *duration) Type() string { return "duration" }

func (d *duration) String() string {
	if *d == 0 {
		return ""
	}
	return time.Duration(*d).String()
}

func (d *duration) Set(text string) error {
	parsed, err := tomldoc.ParseDuration(text)
	*d = duration(parsed)
	return err
}
