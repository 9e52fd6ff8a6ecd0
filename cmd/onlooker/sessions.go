package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"onlooker/cmd/onlooker/internal/report"
	"onlooker/daemon"
)

func sessionsCommand(out *output) *cobra.Command {
	return &cobra.Command{
		Use:   "sessions",
		Short: "List the sessions, oldest first",
		Args:  takes(0, 0),
		RunE: withHome(func(_ *cobra.Command, home daemon.Home, _ []string) error {
			listed, err := home.Sessions()
			if err != nil {
				return err
			}
			sessions := make([]daemon.Reviewed, len(listed))
			for i, info := range listed {
				sessions[i] = home.Review(info)
			}
			if out.json || len(sessions) == 0 {
				return out.say(sessions, "No session yet. Record one with onlooker run -- COMMAND, or try onlooker demo.\n")
			}
			out.printf("%s\n", out.style.Faint("SESSION            STARTED           VERDICT       TASK"))
			for _, s := range sessions {
				verdict := cmp.Or(string(s.Verdict), string(s.State))
				if s.Policy == "" && s.State == daemon.StateFinished {
					verdict, s.Verdict = "recorded", ""
				}
				title := cmp.Or(s.Task, s.Policy)
				if was := s.Superseded; was != nil {
					verdict, title = "superseded", fmt.Sprintf("(was %s, now %s) %s", was.Claimed, was.Now, title)
				}
				padding := strings.Repeat(" ", len("inconclusive")-len(verdict))
				const taskColumn = 51
				started := s.Started.Local().Format("2006-01-02 15:04")
				task := report.Cut(report.Plain(title), out.style.Width-taskColumn)
				out.printf("%s  %s  %s%s  %s\n", s.ID, started, out.style.Verdict(s.Verdict, verdict), padding, task)
			}
			return nil
		}),
	}
}
