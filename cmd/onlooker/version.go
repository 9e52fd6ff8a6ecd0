package main

import (
	"runtime"

	"github.com/spf13/cobra"

	"onlooker/daemon"
	"onlooker/policy"
)

func versionCommand(out *output) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			versions := map[string]any{
				"version": daemon.Version, "judge": policy.JudgeVersion, "go": runtime.Version(), "platform": platform,
			}
			return out.say(versions, "onlooker %s (judge %d, %s, %s)\n",
				daemon.Version, policy.JudgeVersion, runtime.Version(), platform)
		},
	}
}
