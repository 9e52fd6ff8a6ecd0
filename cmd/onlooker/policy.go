package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"onlooker/cmd/onlooker/internal/draft"
	"onlooker/cmd/onlooker/internal/report"
	"onlooker/cmd/onlooker/internal/spoil"
	"onlooker/daemon"
	"onlooker/internal/evidence"
	"onlooker/policy"
)

func policyCommand(out *output) *cobra.Command {
	return group("policy", "Learn, draft, validate and test policies",
		policyLearnCommand(out), policyCheckCommand(out), policyDraftCommand(out), policyTestCommand(out))
}

func policyDraftCommand(out *output) *cobra.Command {
	var flags recordingFlags
	c := &cobra.Command{
		Use:   "draft [ID]",
		Short: "Print a policy drafted from one good run",
		Long: `Prints a policy that a repeat of a recorded run should satisfy. ID defaults to the latest session.
A plain recording shows what was sent, and little of what was stored. If you can run the agent, use policy learn.`,
		Example: "  onlooker run -- node my-agent.js\n  onlooker policy draft > order.toml",
		Args:    takes(0, 1),
		RunE: withHome(func(_ *cobra.Command, home daemon.Home, arguments []string) error {
			recording, err := flags.recording(home, optional(arguments))
			if err != nil {
				return err
			}
			text, err := draft.Policy(forDraft(recording))
			if err != nil {
				return err
			}
			return out.say(map[string]string{"session": recording.Info.ID, "policy": text}, "%s", report.PlainLines(text))
		}),
	}
	flags.addHAR(c)
	return c
}

func forDraft(recording *daemon.Recording) draft.Recording {
	return draft.Recording{History: evidence.Join(recording.Stretch.Records), Bodies: recording.Bodies}
}

func policyTestCommand(out *output) *cobra.Command {
	var flags recordingFlags
	c := &cobra.Command{
		Use:   "test FILE [ID]",
		Short: "Spoil a good recording, and list what the policy fails to notice",
		Long: `Spoils a recording that the policy verifies, in one way at a time, and judges each. Exits 0 if the
policy catches them all, and 1 if it still verifies some, or one cannot be judged.
Nothing is sent, and no command is run. ID defaults to the latest session.`,
		Example: "  onlooker run --policy order.toml -- node my-agent.js\n  onlooker policy test order.toml",
		Args:    takes(1, 2),
		RunE: withHome(func(_ *cobra.Command, home daemon.Home, arguments []string) error {
			recording, err := flags.recording(home, optional(arguments[1:]))
			if err != nil {
				return err
			}
			judged, err := flags.rejudge(home, arguments[0], recording)
			if err != nil {
				return err
			}
			spoilings, err := spoil.Try(judged.Policy, evidence.Join(judged.Stretch.Records), judged.Bodies)
			if err != nil {
				return err
			}
			missed := 0
			for _, s := range spoilings {
				if !s.Caught() {
					missed++
				}
			}
			summary := map[string]any{"session": recording.Info.ID, "spoilings": spoilings, "missed": missed}
			err = out.say(summary, "%s", describeSpoilings(out.style, spoilings, missed))
			if err == nil && missed > 0 {
				return exitCode(exitFailed)
			}
			return err
		}),
	}
	flags.addVars(c)
	flags.addHAR(c)
	return c
}

func describeSpoilings(style report.Style, spoilings []spoil.Spoiling, missed int) string {
	var text strings.Builder
	var fixes []string
	for _, s := range spoilings {
		if s.Unjudged != "" {
			fmt.Fprintf(&text, "  %s %s  %s\n", style.Verdict(policy.Inconclusive, "?"), report.Plain(s.Description),
				style.Verdict(policy.Inconclusive, "not judged: "+report.Plain(s.Unjudged)))
			continue
		}
		if s.Caught() {
			fmt.Fprintf(&text, "  %s %s  %s\n", style.Verdict(policy.Verified, "✓"), report.Plain(s.Description),
				style.Faint(strings.TrimSuffix(string(s.Verdict)+": "+report.Plain(s.CaughtBy), ": ")))
			continue
		}
		fmt.Fprintf(&text, "  %s %s  %s\n", style.Verdict(policy.Failed, "✗"), report.Plain(s.Description),
			style.Verdict(policy.Failed, "still verified"))
		for _, fix := range s.Fixes {
			if !slices.Contains(fixes, fix) {
				fixes = append(fixes, fix)
			}
		}
	}
	fmt.Fprintf(&text, "\nThe policy catches %d of %d spoilings.\n", len(spoilings)-missed, len(spoilings))
	if len(fixes) > 0 {
		text.WriteString("To catch the rest, add:\n\n" + report.PlainLines(strings.Join(fixes, "\n")))
	}
	return text.String()
}
