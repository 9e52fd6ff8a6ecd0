package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"onlooker/cmd/onlooker/internal/report"
	"onlooker/daemon"
	"onlooker/internal/evidence"
	"onlooker/internal/har"
	"onlooker/receipts"
)

func exportCommand(out *output) *cobra.Command {
	formats := []*struct {
		name, usage, path string
		write             func(string, *daemon.Recording) error
	}{
		{name: "har", usage: "write the requests to this `file`, as redacted HAR 1.2", write: writeHAR},
		{name: "bundle", usage: "write the receipt with all bodies and screenshots to this zip `file`", write: writeBundle},
	}
	c := &cobra.Command{
		Use:   "export [ID] --har FILE | --bundle FILE",
		Short: "Hand over a session as a HAR, or with all its bodies and screenshots",
		Long: "A HAR opens in a browser's network panel. A bundle is a receipt with all that it names, " +
			"which onlooker receipt check verifies. ID defaults to the latest.",
		Args: takes(0, 1),
		RunE: withHome(func(_ *cobra.Command, home daemon.Home, arguments []string) error {
			if formats[0].path == "" && formats[1].path == "" {
				return errors.New("say what to write: --har FILE or --bundle FILE")
			}
			recording, err := home.Recording(optional(arguments))
			if err != nil {
				return err
			}
			written := map[string]string{"session": recording.Info.ID}
			var facts []report.Fact
			for _, format := range formats {
				if format.path == "" {
					continue
				}
				if err := format.write(format.path, recording); err != nil {
					return err
				}
				written[format.name] = format.path
				facts = append(facts, report.Fact{Name: format.name, Value: format.path})
			}
			return out.say(written, "%s", out.style.Facts(facts...))
		}),
	}
	for _, format := range formats {
		c.Flags().StringVar(&format.path, format.name, "", format.usage)
	}
	return c
}

func writeHAR(path string, recording *daemon.Recording) error {
	return daemon.WriteFileWith(path, func(w io.Writer) error {
		return har.Write(w, evidence.Join(recording.Stretch.Records), recording.Bodies, daemon.Version)
	})
}

func writeBundle(path string, recording *daemon.Recording) error {
	info := recording.Info
	if info.State != daemon.StateFinished {
		return fmt.Errorf("session %s has no receipt yet; end it with onlooker finish %s", info.ID, info.ID)
	}
	receipt, err := recording.Receipt()
	if err != nil {
		return err
	}
	return daemon.WriteFileWith(path, func(w io.Writer) error { return receipts.WriteBundle(w, receipt, recording.Bodies) })
}
