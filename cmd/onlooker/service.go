package main

import (
	"fmt"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"onlooker/cmd/onlooker/internal/service"
	"onlooker/daemon"
)

func serviceCommand(out *output) *cobra.Command {
	var onlyPrint bool
	install := &cobra.Command{
		Use:   "install",
		Short: "Start the daemon now and at every login",
		Args:  takes(0, 0),
		RunE: withService(func(s *service.Service, home daemon.Home) error {
			if onlyPrint {
				return out.say(map[string]string{"file": s.Path, "definition": s.Definition}, "%s", s.Definition)
			}
			// The service's daemon would exit because another is running, and the manager would still report success.
			if daemonRuns(home) && !s.Installed() {
				return fmt.Errorf("%w outside the service; end it with onlooker stop, then try again", daemon.ErrRunning)
			}
			if err := s.Install(); err != nil {
				return err
			}
			return out.say(map[string]any{"file": s.Path, "started": true}, "Wrote %s and started it.\n", tilde(s.Path))
		}),
	}
	install.Flags().BoolVar(&onlyPrint, "print", false, "print the unit or agent, and change nothing")
	uninstall := &cobra.Command{
		Use:   "uninstall",
		Short: "Stop the service and remove it",
		Args:  takes(0, 0),
		RunE: withService(func(s *service.Service, _ daemon.Home) error {
			if !s.Installed() {
				return out.say(map[string]any{"file": s.Path, "removed": false}, "No service was installed.\n")
			}
			if err := s.Disable(); err != nil {
				out.warn(fmt.Sprintf("the service could not be stopped (%v); if a daemon runs, end it with onlooker stop", err))
			}
			if err := os.Remove(s.Path); err != nil {
				return err
			}
			return out.say(map[string]any{"file": s.Path, "removed": true}, "Removed %s\n", tilde(s.Path))
		}),
	}
	return group("service", "Run the daemon as a systemd user unit or a launchd agent", install, uninstall)
}

func withService(run func(*service.Service, daemon.Home) error) func(*cobra.Command, []string) error {
	return withHome(func(_ *cobra.Command, home daemon.Home, _ []string) error {
		self, err := os.Executable()
		if err != nil {
			return err
		}
		// The service must find the same home and the same browser as this shell does.
		env := map[string]string{}
		for _, name := range []string{"PATH", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "ONLOOKER_HOME"} {
			if value := os.Getenv(name); value != "" {
				env[name] = value
			}
		}
		if env["ONLOOKER_HOME"] != "" {
			env["ONLOOKER_HOME"] = home.State
		}
		s, err := service.For(runtime.GOOS, self, home.LogFile(), env)
		if err != nil {
			return err
		}
		return run(s, home)
	})
}
