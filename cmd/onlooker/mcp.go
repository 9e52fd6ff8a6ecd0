package main

import (
	"context"
	"errors"
	"io"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"onlooker/cmd/onlooker/internal/mcpserver"
	"onlooker/cmd/onlooker/internal/setup"
	"onlooker/daemon"
)

func mcpCommand(out *output) *cobra.Command {
	var flags termFlags
	c := &cobra.Command{
		Use:   "mcp [--policy FILE]",
		Short: "Serve onlooker's tools to an agent over MCP, on standard input and output",
		Long: `Serves the tools session_start, session_check, session_finish, history, verify and receipt_check.
With --policy, every session gets that policy and the agent cannot name another. If no daemon runs,
session_start starts one that lasts as long as this command.`,
		Args:   takes(0, 0),
		PreRun: func(*cobra.Command, []string) { setup.UnsetPlaceholders() },
		RunE: withHome(func(c *cobra.Command, home daemon.Home, _ []string) error {
			ctx, stop := interruptible(c)
			defer stop()
			terms, _, err := flags.terms(ctx, out, home)
			if err != nil {
				return err
			}
			server, release := mcpserver.New(home, terms)
			defer release()
			if err := server.Run(ctx, &mcp.StdioTransport{}); !errors.Is(err, context.Canceled) && !errors.Is(err, io.EOF) {
				return err
			}
			return nil
		}),
	}
	flags.add(c)
	flags.addChanges(c)
	return c
}
