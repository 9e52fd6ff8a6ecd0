package main

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/spf13/cobra"

	"onlooker/cmd/onlooker/internal/demo"
	"onlooker/cmd/onlooker/internal/report"
	"onlooker/daemon"
	"onlooker/policy"
)

const demoRuns = 10

const demoIntroduction = `An agent creates a follow-up in the Request Desk, assigns it with High priority and marks it Ready.
It does so ten times, in a real browser. In five, the server answers 200 and drops the last write.

`

const demoHeading = "  run   the toast alone      the full policy      the server holds"

// demoSummary is the demo's JSON.
type demoSummary struct {
	Runs []demo.Trial `json:"runs"`
	// The false successes are those that each way of judging verified though the task was not done.
	ToastFalse int    `json:"toast_false_successes"`
	FullFalse  int    `json:"policy_false_successes"`
	FullRight  int    `json:"policy_right"`
	Receipts   string `json:"receipts"`
}

func (s *demoSummary) add(t demo.Trial) {
	count := func(counter *int, holds bool) {
		if holds {
			*counter++
		}
	}
	s.Runs = append(s.Runs, t)
	count(&s.ToastFalse, t.Toast == policy.Verified && !t.Done())
	count(&s.FullFalse, t.Full.Verdict == policy.Verified && !t.Done())
	count(&s.FullRight, t.Right(t.Full.Verdict))
}

func demoCommand(out *output) *cobra.Command {
	var headless bool
	c := &cobra.Command{
		Use:   "demo",
		Short: "Watch a false \"done\" being caught, in the built-in Request Desk",
		Args:  takes(0, 0),
		RunE: withHome(func(c *cobra.Command, home daemon.Home, _ []string) error {
			ctx, stop := interruptible(c)
			defer stop()
			if _, err := home.Browser(); err != nil {
				return err
			}
			host, err := daemon.EmbedLocal(home)
			if err != nil {
				return err
			}
			defer host.Close()
			show := func(format string, arguments ...any) {
				if !out.json {
					out.printf(format, arguments...)
				}
			}
			show("%s%s\n", demoIntroduction, out.style.Faint(demoHeading))
			summary := demoSummary{Receipts: home.Receipts()}
			for i, place := range rand.Perm(demoRuns) {
				if out.errStyle.Width > 0 {
					out.progress(daemon.Progress{Waiting: fmt.Sprintf("run %d of %d", i+1, demoRuns)})
				}
				dropsWrite := place < demoRuns/2
				trial, err := demo.Try(ctx, home, host.Client(), daemon.Terms{Headless: headless}, dropsWrite)
				if ctx.Err() != nil {
					return exitCode(exitInterrupted)
				} else if err != nil {
					return err
				}
				summary.add(trial)
				byToast, byPolicy := demoCell(out.style, trial, trial.Toast), demoCell(out.style, trial, trial.Full.Verdict)
				show("  %3d   %s%s%s\n", i+1, byToast, byPolicy, trial.Stored)
			}
			if err := out.say(summary, "%s", demoConclusion(out, summary)); err != nil || summary.FullRight == demoRuns {
				return err
			}
			return exitCode(exitFailed)
		}),
	}
	c.Flags().BoolVar(&headless, "headless", false, "open no window (the default where there is no display)")
	return c
}

func demoCell(style report.Style, trial demo.Trial, verdict policy.Verdict) string {
	const width = 21
	text, colour := string(verdict), policy.Verified
	if !trial.Right(verdict) {
		text, colour = text+", wrongly", policy.Failed
	}
	return style.Verdict(colour, text) + strings.Repeat(" ", max(width-len(text), 1))
}

func demoConclusion(out *output, s demoSummary) string {
	text := fmt.Sprintf("\nThe toast alone gave %d false successes. The full policy gave %d, and was right %d times of %d.\n",
		s.ToastFalse, s.FullFalse, s.FullRight, len(s.Runs))
	for i, trial := range s.Runs {
		if trial.Full.Verdict != policy.Verified {
			text += fmt.Sprintf("\nRun %d in full:\n\n%s\n%s", i+1, out.style.Result(&trial.Full.Result), out.style.Facts(
				report.Fact{Name: "receipts", Value: tilde(s.Receipts)},
				report.Fact{Name: "try", Value: "onlooker receipt check " + tilde(trial.Full.Receipt)},
				report.Fact{Value: "onlooker log " + trial.Full.Session}))
			break
		}
	}
	return text
}
