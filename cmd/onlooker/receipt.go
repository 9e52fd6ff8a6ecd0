package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"onlooker/cmd/onlooker/internal/dashboard"
	"onlooker/cmd/onlooker/internal/report"
	"onlooker/daemon"
	"onlooker/internal/evidence"
	"onlooker/policy"
	"onlooker/receipts"
)

func receiptCommand(out *output) *cobra.Command {
	return group("receipt", "Check and show receipts, offline",
		receiptCheckCommand(out), receiptShowCommand(out), receiptKeygenCommand(out))
}

// checkedReceipt is a receipt's JSON.
type checkedReceipt struct {
	policy.Result
	receipts.Facts
	Sound   bool   `json:"sound"`
	Signer  string `json:"signer"`
	Trusted bool   `json:"trusted"`
	Receipt string `json:"receipt"`

	Superseded *receipts.Superseded `json:"superseded,omitempty"`
}

type trustFlag []string

func (t *trustFlag) add(c *cobra.Command) {
	c.Flags().StringArrayVar((*[]string)(t), "trust", nil, "accept only this `key`, as ed25519:HEX; may be repeated")
}

// open checks a receipt. Under --json an unsound one is described there too.
func (t trustFlag) open(out *output, path string) (*receipts.Receipt, checkedReceipt, error) {
	for i, id := range t {
		keyID, err := receipts.ParseKeyID(id)
		if err != nil {
			return nil, checkedReceipt{}, fmt.Errorf("--trust: %w", err)
		}
		t[i] = keyID
	}
	r, err := receipts.CheckFile(path, t...)
	fault, unsound := errors.AsType[*receipts.Error](err)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		// Exit 4 as for any receipt that cannot be relied on: a gate must not pass because the file is missing.
		fault, unsound = &receipts.Error{Fault: receipts.Malformed, Reason: "it cannot be read: " + pathErr.Err.Error()}, true
	}
	if unsound {
		if out.json {
			_ = out.writeJSON(map[string]any{"sound": false, "fault": fault.Fault, "reason": fault.Reason, "receipt": path})
		}
		return nil, checkedReceipt{}, fmt.Errorf("%s: %w", path, fault)
	} else if err != nil {
		return nil, checkedReceipt{}, err
	}
	return r, checkedReceipt{
		Result: *r.Result, Facts: r.Facts, Sound: true, Signer: r.Signer, Trusted: len(t) > 0, Receipt: path,
		Superseded: r.Superseded,
	}, nil
}

func receiptCheckCommand(out *output) *cobra.Command {
	var trust trustFlag
	c := &cobra.Command{
		Use:   "check FILE",
		Short: "Verify a receipt or a bundle, and judge its records again",
		Long: `Exits 0 if the receipt is sound and verified, 1 if it is sound and not verified, and 4 otherwise.
A receipt of an earlier judge is superseded if today's rules give another verdict: both are shown, and it exits 1.`,
		Args: takes(1, 1),
		RunE: func(_ *cobra.Command, arguments []string) error {
			r, checked, err := trust.open(out, arguments[0])
			if err != nil {
				return err
			}
			signer := r.Signer + " (trusted)"
			if !checked.Trusted {
				signer = r.Signer + " (any key passes without --trust)"
			}
			sound := fmt.Sprintf("the signature and the chain of %d records hold", len(r.Stretch.Records))
			if r.Superseded == nil {
				sound += ", and they give this verdict"
			}
			facts := out.style.Facts(report.Fact{Name: "sound", Value: sound}, report.Fact{Name: "signed by", Value: signer})
			err = out.say(checked, "%s\n%s", out.style.Receipt(r), facts)
			if err == nil && r.Result.Verdict != policy.Verified {
				return exitCode(exitFailed)
			}
			return err
		},
	}
	trust.add(c)
	return c
}

func receiptShowCommand(out *output) *cobra.Command {
	var trust trustFlag
	formats := []*struct {
		name, usage string
		write       func(*receipts.Receipt) string
		chosen      bool
	}{
		{name: "markdown", usage: "as Markdown, for a pull request or a job's summary", write: report.Markdown},
		{name: "html", usage: "as one self-contained page for a reviewer", write: htmlReport},
		{name: "junit", usage: "as JUnit XML, with a test case for each check", write: report.JUnit},
	}
	c := &cobra.Command{
		Use:   "show FILE",
		Short: "Print a receipt, after checking it",
		Args:  takes(1, 1),
		RunE: func(_ *cobra.Command, arguments []string) error {
			r, checked, err := trust.open(out, arguments[0])
			if err != nil {
				return err
			}
			for _, format := range formats {
				if format.chosen {
					return out.say(checked, "%s", format.write(r))
				}
			}
			return out.say(checked, "%s\n%s", out.style.Receipt(r), out.style.Facts(report.Facts(r)...))
		},
	}
	trust.add(c)
	var names []string
	for _, format := range formats {
		c.Flags().BoolVar(&format.chosen, format.name, false, format.usage)
		names = append(names, format.name)
	}
	c.MarkFlagsMutuallyExclusive(names...)
	return c
}

func receiptKeygenCommand(out *output) *cobra.Command {
	return &cobra.Command{
		Use:   "keygen [FILE]",
		Short: "Make a signing key, and print the ID that --trust takes",
		Long: `Writes a new Ed25519 key to FILE; name that file in ONLOOKER_SIGNING_KEY to sign with it. FILE defaults
to ONLOOKER_SIGNING_KEY, then to onlooker's own key. A key that exists is never replaced: its ID is printed.`,
		Args: takes(0, 1),
		RunE: withHome(func(_ *cobra.Command, home daemon.Home, arguments []string) error {
			path := cmp.Or(optional(arguments), os.Getenv(signingKeyVariable), home.SigningKeyFile())
			did := "Kept the key in"
			if _, err := os.Stat(path); err != nil {
				did = "Wrote a new key to"
			}
			text, err := daemon.SigningKeyAt(path)
			if err != nil {
				return err
			}
			key, err := receipts.ParseKey(text)
			if err != nil {
				return fmt.Errorf("%s exists, and %w; choose another file", path, err)
			}
			if !out.json {
				fmt.Fprintln(out.stderr, did, tilde(path))
			}
			return out.say(map[string]string{"key": key.ID(), "file": path}, "%s\n", key.ID())
		}),
	}
}

// htmlReport adds the screenshots and bodies that this home still has. They are found by digest, so they are the receipt's own.
func htmlReport(r *receipts.Receipt) string {
	var atHand evidence.Bodies = evidence.BodyMap{}
	if home, err := daemon.FindHome(); err == nil {
		if recording, err := home.Recording(r.Result.Session); err == nil {
			atHand = recording.Bodies
		}
	}
	return string(dashboard.Report(r, atHand))
}
