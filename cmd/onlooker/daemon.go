package main

import (
	"log"
	"syscall"

	"github.com/spf13/cobra"

	"onlooker/cmd/onlooker/internal/dashboard"
	"onlooker/daemon"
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
			logger := log.New(out.stderr, "", log.LstdFlags)
			host, err := daemon.Start(home, daemon.Options{Headless: headless, Dashboard: dashboard.New, Logger: logger})
			if detached {
				tellParent(err)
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
