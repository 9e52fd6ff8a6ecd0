package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"onlooker/cmd/onlooker/internal/draft"
	"onlooker/cmd/onlooker/internal/report"
	"onlooker/daemon"
	"onlooker/internal/evidence"
	"onlooker/policy"
)

func policyCommand(out *output) *cobra.Command {
	return group("policy", "Validate, draft and test policies", policyCheckCommand(out), policyDraftCommand(out), policyTestCommand(out))
}

// recordingFlags name the recording that a policy is worked on with, and the variables for that policy.
type recordingFlags struct {
	termFlags
	har string
}

func (f *recordingFlags) addHAR(c *cobra.Command) {
	c.Flags().StringVar(&f.har, "har", "", "use this HAR `file` in place of a session")
}

func (f *recordingFlags) recording(home daemon.Home, id string) (*daemon.Recording, error) {
	if f.har == "" {
		return home.Recording(id)
	} else if id != "" {
		return nil, errors.New("give a session's ID or --har, not both")
	}
	imported, err := importHAR(home, f.har, daemon.Verification{})
	if err != nil {
		return nil, err
	}
	return home.Recording(imported.Session)
}

// rejudge puts a policy to a recording. A variable that is not given has the value that it had then.
func (f *recordingFlags) rejudge(home daemon.Home, name string, recording *daemon.Recording) (*daemon.Rejudged, error) {
	given, err := assignments("--var", f.vars)
	if err != nil {
		return nil, err
	}
	file, err := home.ReadPolicy(name)
	if err != nil {
		return nil, err
	}
	then := evidence.Join(recording.Stretch.Records)
	terms := daemon.Terms{Policy: file.Text, PolicyName: file.Path, Vars: map[string]string{}, Accept: slices.Concat(then.Session.Accept, f.accept)}
	maps.Copy(terms.Vars, givenVars(then, recording.Bodies))
	maps.Copy(terms.Vars, given)
	return home.Rejudge(recording, daemon.Verification{Terms: terms})
}

// givenVars are the variables of a session that were not just its policy's defaults, which may have been edited since.
func givenVars(history *evidence.History, bodies evidence.Bodies) map[string]string {
	vars := maps.Clone(history.Session.Vars)
	text, _ := history.Session.Policy.Load(bodies)
	if bare, err := policy.Parse("", text, policy.Options{Unbound: true}); err == nil {
		defaults := bare.Vars()
		maps.DeleteFunc(vars, func(name, value string) bool { was, has := defaults[name]; return has && was == value })
	}
	return vars
}

func policyDraftCommand(out *output) *cobra.Command {
	var flags recordingFlags
	c := &cobra.Command{
		Use:     "draft [ID]",
		Short:   "Print a policy drafted from one good run",
		Long:    "Prints a policy that a repeat of a recorded run should satisfy. ID defaults to the latest session. No model is involved.",
		Example: "  onlooker run -- node my-agent.js\n  onlooker policy draft > order.toml",
		Args:    takes(0, 1),
		RunE: withHome(func(_ *cobra.Command, home daemon.Home, arguments []string) error {
			recording, err := flags.recording(home, optional(arguments))
			if err != nil {
				return err
			}
			text, err := draft.Policy(evidence.Join(recording.Stretch.Records), recording.Bodies)
			if err != nil {
				return err
			}
			return out.say(map[string]string{"session": recording.Info.ID, "policy": text}, "%s", report.PlainLines(text))
		}),
	}
	flags.addHAR(c)
	return c
}

func policyTestCommand(out *output) *cobra.Command {
	var flags recordingFlags
	c := &cobra.Command{
		Use:   "test FILE [ID]",
		Short: "Spoil a good recording, and list what the policy fails to notice",
		Long: `Spoils a recording that the policy verifies, in one way at a time, and judges each. Exits 0 if the
policy catches them all, and 1 if it still verifies some. ID defaults to the latest session.`,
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
			spoilings, err := draft.Spoil(judged.Policy, evidence.Join(judged.Stretch.Records), judged.Bodies)
			if err != nil {
				return err
			}
			missed := slices.DeleteFunc(slices.Clone(spoilings), func(s draft.Spoiling) bool { return s.Verdict != policy.Verified })
			if err := out.say(map[string]any{"session": recording.Info.ID, "spoilings": spoilings, "missed": len(missed)},
				"%s", describeSpoilings(out.style, spoilings, len(missed))); err != nil || len(missed) == 0 {
				return err
			}
			return exitCode(exitFailed)
		}),
	}
	flags.addVars(c)
	flags.addHAR(c)
	return c
}

func describeSpoilings(style report.Style, spoilings []draft.Spoiling, missed int) string {
	var text strings.Builder
	var fixes []string
	for _, s := range spoilings {
		if s.Verdict != policy.Verified {
			fmt.Fprintf(&text, "  %s %s  %s\n", style.Verdict(policy.Verified, "✓"), report.Plain(s.Description),
				style.Faint(strings.TrimSuffix(string(s.Verdict)+": "+report.Plain(s.CaughtBy), ": ")))
			continue
		}
		fmt.Fprintf(&text, "  %s %s  %s\n", style.Verdict(policy.Failed, "✗"), report.Plain(s.Description), style.Verdict(policy.Failed, "still verified"))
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
