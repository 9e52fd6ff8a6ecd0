package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"onlooker/daemon"
)

const manualEnvironment = `

# ENVIRONMENT
**ONLOOKER_HOME**
	One folder for the configuration, policies, keys, history and receipts.

**ONLOOKER_SIGNING_KEY**
	A key file to sign receipts with.

**ONLOOKER_CDP_URL**
	Set for the agent by run and env: a watched browser that it may connect to.

**ONLOOKER_BROWSER**
	Set for the agent by run: an executable that launches a watched browser.
`

// manualCommand writes the man pages from the commands' own help, so the two cannot drift apart.
func manualCommand(out *output) *cobra.Command {
	return &cobra.Command{
		Use:    "manual [FOLDER]",
		Short:  "Print the main man page, or write a page for each command into a folder",
		Hidden: true,
		Args:   takes(0, 1),
		RunE: func(c *cobra.Command, arguments []string) error {
			root := c.Root()
			root.Long += manualEnvironment
			root.DisableAutoGenTag = true
			header := &doc.GenManHeader{Source: "onlooker " + daemon.Version}
			if len(arguments) == 0 {
				return doc.GenMan(root, header, out.stdout)
			}
			return doc.GenManTree(root, header, arguments[0])
		},
	}
}
