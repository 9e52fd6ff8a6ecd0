package main

import (
	"slices"
	"testing"

	"onlooker/daemon"
)

func TestEachBrowserHasItsOwnNameForTheToolsThatKeepAProcess(t *testing.T) {
	all := agentVariables(daemon.Endpoints{CDPURL: "http://127.0.0.1:4321"})
	for _, name := range []string{"PLAYWRIGHT_CLI_SESSION", "AGENT_BROWSER_SESSION", "BU_NAME"} {
		if !slices.Contains(all, variable{name, "onlooker-4321"}) {
			t.Errorf("%s is not named after the browser in %v", name, all)
		}
	}
}
