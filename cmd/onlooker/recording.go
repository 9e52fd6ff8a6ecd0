package main

import (
	"errors"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"onlooker/daemon"
	"onlooker/internal/evidence"
	"onlooker/policy"
)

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
	accept := slices.Concat(then.Session.Accept, f.accept)
	terms := daemon.Terms{Policy: file.Text, PolicyName: file.Path, Vars: map[string]string{}, Accept: accept}
	maps.Copy(terms.Vars, givenVars(then, recording.Bodies))
	maps.Copy(terms.Vars, given)
	return home.Rejudge(recording, daemon.Verification{Terms: terms})
}

// givenVars returns the variables that a session was given. Those that only had the policy's default value are
// left out, because the default may have been edited since.
func givenVars(history *evidence.History, bodies evidence.Bodies) map[string]string {
	vars := maps.Clone(history.Session.Vars)
	text, _ := history.Session.Policy.Load(bodies)
	if bare, err := policy.Parse("", text, policy.Options{Unbound: true}); err == nil {
		defaults := bare.Vars()
		maps.DeleteFunc(vars, func(name, value string) bool {
			byDefault, hasDefault := defaults[name]
			return hasDefault && value == byDefault
		})
	}
	return vars
}
