package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"

	"github.com/spf13/cobra"

	"onlooker/cmd/onlooker/internal/dashboard"
	"onlooker/daemon"
	"onlooker/witness"
)

func uiCommand(out *output) *cobra.Command {
	var onlyPrint bool
	c := &cobra.Command{
		Use:   "ui",
		Short: "Open the dashboard",
		Long:  "Prints the daemon's dashboard address, with its token, and opens it. With no daemon it serves the history itself, until interrupted.",
		Args:  takes(0, 0),
		RunE: withHome(func(c *cobra.Command, home daemon.Home, _ []string) error {
			ctx, stop := interruptible(c)
			defer stop()
			_, noDaemon := daemon.Dial(home)
			_, address, release, err := connectWithUI(ctx, out, home, true)
			if err != nil {
				return err
			}
			defer release()
			if err := out.say(map[string]string{"ui_url": address}, "%s\n", address); err != nil {
				return err
			}
			if !onlyPrint {
				openInBrowser(address)
			}
			if noDaemon != nil {
				fmt.Fprintln(out.stderr, "No daemon is running, so this command serves the history. Ctrl-C ends it.")
				<-ctx.Done()
			}
			return nil
		}),
	}
	c.Flags().BoolVar(&onlyPrint, "print", false, "only print the address")
	return c
}

// connectWithUI returns a client of the daemon or, if none runs, of a host inside this process, and
// if it is wanted the address of that host's dashboard.
func connectWithUI(ctx context.Context, out *output, home daemon.Home, wanted bool) (client *daemon.Client, address string, release func(), err error) {
	client, err = daemon.Dial(home)
	if wanted && err == nil {
		var status *daemon.Status
		if status, err = client.Status(ctx); err == nil {
			address = status.UIURL
		}
	}
	client, release, err = orEmbedded(out, home, client, err, func(host *daemon.Host) (err error) {
		if wanted {
			address, err = host.ServeDashboard(dashboard.New)
		}
		return err
	})
	if err == nil && wanted && address == "" {
		err = errors.New("the daemon serves no dashboard; stop it and start it again with onlooker daemon --detach")
	}
	return client, address, release, err
}

// openInBrowser uses the person's own browser, where there is a desktop. The address has been printed in any case.
func openInBrowser(address string) {
	opener := exec.Command(map[bool]string{true: "open", false: "xdg-open"}[runtime.GOOS == "darwin"], address)
	if witness.HasDisplay() && opener.Start() == nil {
		go func() { _ = opener.Wait() }()
	}
}
