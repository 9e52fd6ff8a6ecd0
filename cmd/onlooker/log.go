package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"onlooker/cmd/onlooker/internal/report"
	"onlooker/daemon"
	"onlooker/internal/evidence"
)

type logFlags struct {
	filter          report.Filter
	kinds           []string
	since           time.Duration
	follow, records bool
}

func logCommand(out *output) *cobra.Command {
	var f logFlags
	c := &cobra.Command{
		Use:   "log [ID]",
		Short: "Show a session's actions, requests and errors",
		Long: `Shows a session's history; by default the latest's. With --since, or with --follow when no session
is open, it shows the daemon's history instead. With --follow, --json prints one entry a line.`,
		Example: "  onlooker log --errors\n  onlooker log --follow --kind request --url /api/",
		Args:    takes(0, 1),
		RunE: withHome(func(c *cobra.Command, home daemon.Home, arguments []string) error {
			for _, kind := range f.kinds {
				if !slices.Contains(report.EntryKinds(), evidence.Kind(kind)) {
					return fmt.Errorf("%q is no kind of entry; the kinds are %v", kind, report.EntryKinds())
				}
				f.filter.Kinds = append(f.filter.Kinds, evidence.Kind(kind))
			}
			recording, err := f.recording(home, optional(arguments))
			switch {
			case err != nil:
				return err
			case f.records:
				_, err := out.stdout.Write(recording.Stretch.Lines)
				return err
			case f.follow:
				return followLog(c, out, recording, f.filter)
			}
			entries := report.Fold(report.Entries(evidence.Join(recording.Stretch.Records), recording.Bodies), f.filter)
			if out.json {
				return out.writeJSON(entries)
			}
			if len(entries) == 0 {
				fmt.Fprintln(out.stderr, "No entry to show.")
			}
			for _, e := range entries {
				out.printf("%s\n", out.style.Entry(e))
			}
			return nil
		}),
	}
	c.Flags().BoolVarP(&f.follow, "follow", "f", false, "go on printing entries as they are recorded")
	c.Flags().StringSliceVar(&f.kinds, "kind", nil, "only these `kinds`, such as request, console or action")
	c.Flags().StringVar(&f.filter.URL, "url", "", "only entries with this `text` in their address")
	c.Flags().BoolVar(&f.filter.Errors, "errors", false, "only errors, failed requests and gaps")
	c.Flags().BoolVar(&f.filter.All, "all", false, "also page states, tabs, screenshots and the browser's housekeeping")
	c.Flags().Var((*duration)(&f.since), "since", "the daemon's history of this last while, such as 10m")
	c.Flags().BoolVar(&f.records, "records", false, "print the journal's own JSON lines instead")
	c.MarkFlagsMutuallyExclusive("records", "follow")
	return c
}

func (f *logFlags) recording(home daemon.Home, id string) (*daemon.Recording, error) {
	const lately, always = time.Minute, 100 * 365 * 24 * time.Hour
	if id != "" && f.since != 0 {
		return nil, errors.New("give a session's ID or --since, not both")
	} else if f.since != 0 {
		return home.Recent(f.since)
	}
	latest, err := home.Session(id)
	if _, dialErr := daemon.Dial(home); id == "" && f.follow && dialErr == nil && latest.State != daemon.StateOpen {
		return home.Recent(lately)
	} else if id == "" && errors.Is(err, daemon.ErrNoSession) {
		if recent, err := home.Recent(always); err == nil {
			return recent, nil
		}
	}
	return home.Recording(id)
}

// follower prints entries as they become final, folding as it goes.
type follower struct {
	out    *output
	filter report.Filter
	bodies evidence.Bodies
	// window holds the latest records, so that the two witnesses' accounts can still be joined.
	window  []evidence.Record
	printed map[uint64]bool
	last    report.Entry
	// held is how many repeats of last have yet to be shown.
	held int
}

const followWindow = 5000

func followLog(c *cobra.Command, out *output, recording *daemon.Recording, filter report.Filter) error {
	ctx, stop := interruptible(c)
	defer stop()
	f := &follower{out: out, filter: filter, bodies: recording.Bodies, printed: map[uint64]bool{}}
	f.take(recording.Stretch.Records)
	err := recording.Follow(ctx, f.take)
	f.print(true)
	f.endFold()
	return err
}

func (f *follower) take(records []evidence.Record) {
	f.window = append(f.window, records...)
	f.print(false)
	if extra := len(f.window) - followWindow; extra > 0 {
		// A request that is still waiting is shown before it leaves the window.
		for _, e := range report.Entries(evidence.Join(f.window), f.bodies) {
			if e.N < f.window[extra].N && !f.printed[e.N] {
				f.show(e)
			}
		}
		for _, r := range f.window[:extra] {
			delete(f.printed, r.N)
		}
		f.window = slices.Clone(f.window[extra:])
	}
}

func (f *follower) print(pendingToo bool) {
	for _, e := range report.Entries(evidence.Join(f.window), f.bodies) {
		if !f.printed[e.N] && (pendingToo || !e.Pending) {
			f.show(e)
		}
	}
}

func (f *follower) show(e report.Entry) {
	f.printed[e.N] = true
	switch {
	case !f.filter.Keeps(e) && !e.Failed:
	case !f.filter.Keeps(e):
		f.endFold()
	case e.Repeats(f.last) && f.out.style.Width > 0 && !f.out.json:
		f.last.Count = max(f.last.Count, 1) + 1
		f.out.printf("\x1b[1F\x1b[K%s\n", f.out.style.Entry(f.last))
	case e.Repeats(f.last):
		f.held++
	default:
		f.endFold()
		f.last = e
		f.write(e)
	}
}

// endFold prints the count of a run of repeats, where a line cannot be rewritten.
func (f *follower) endFold() {
	if f.held > 0 {
		f.last.Count = f.held + 1
		f.write(f.last)
	}
	f.last, f.held = report.Entry{}, 0
}

func (f *follower) write(e report.Entry) {
	if f.out.json {
		f.out.wroteJSON = true
		_ = json.NewEncoder(f.out.stdout).Encode(e)
	} else {
		f.out.printf("%s\n", f.out.style.Entry(e))
	}
}
