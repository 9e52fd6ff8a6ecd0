package main

import (
	"os/exec"

	"github.com/spf13/cobra"

	"onlooker/cmd/onlooker/internal/catch"
	"onlooker/daemon"
)

// catchBrowsers sets an agent up so that the browsers which it launches are watched, until release is called.
func catchBrowsers(out *output, home daemon.Home, run *daemon.Run, agent *exec.Cmd) (release func()) {
	env, release, err := catch.Install(home, run, agent.Env)
	if err != nil {
		out.warn("a browser that the agent launches will not be watched: " + err.Error())
		return func() {}
	}
	agent.Env = env
	return release
}

// standInCommand is what an agent's tool runs in place of a browser. Nobody types it.
func standInCommand() *cobra.Command {
	return &cobra.Command{
		Use:                catch.Command + " SOCKET SESSION BROWSER ARGUMENT...",
		Hidden:             true,
		DisableFlagParsing: true,
		Args:               cobra.MinimumNArgs(3),
		RunE: func(_ *cobra.Command, arguments []string) error {
			return catch.StandIn{Socket: arguments[0], Session: arguments[1], Browser: arguments[2]}.Run(arguments[3:])
		},
	}
}
