package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/testscript"

	"onlooker/internal/desk"
)

// TestMain puts this binary on the PATH twice: as the command, and as an agent for it to watch.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"onlooker": main, "agent": agentMain})
}

// TestManual runs the scripts in testdata. Each has a home of its own, and the Request Desk's policy as desk.toml.
func TestManual(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			u := newUser(env.T().(testing.TB), env.WorkDir)
			env.Vars = append(env.Vars, u.env...)
			env.Values["user"] = u
			env.Defer(u.stopDaemon)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": scriptExits, "desk": scriptDesk, "json": scriptJSON, "golden": scriptGolden, "keep": scriptKeep,
			"judge-1-home": scriptJudge1Home,
			"nothing-left": func(ts *testscript.TestScript, _ bool, _ []string) { ts.Check(ts.Value("user").(*user).leftovers()) },
		},
	})
}

// exits CODE COMMAND... runs a command that must end with that status.
func scriptExits(ts *testscript.TestScript, _ bool, arguments []string) {
	code := 0
	err := ts.Exec(arguments[1], arguments[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != arguments[0] {
		ts.Fatalf("it exited %d", code)
	}
}

// desk honest|drops starts a Request Desk at $DESK.
func scriptDesk(ts *testscript.TestScript, _ bool, arguments []string) {
	app, err := desk.Serve(arguments[0] == "drops")
	ts.Check(err)
	ts.Defer(app.Close)
	ts.Setenv("DESK", app.URL)
}

// judge-1-home fills the home with the sessions that version 1 of the judge left.
func scriptJudge1Home(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(os.CopyFS(ts.MkAbs("home"), os.DirFS("../../receipts/testdata/judge-1/home")))
}

// json PATH=PATTERN... requires that the output is one JSON value, whose members match whole.
func scriptJSON(ts *testscript.TestScript, _ bool, arguments []string) {
	for _, argument := range arguments {
		path, pattern, _ := strings.Cut(argument, "=")
		if got := member(ts, path); !regexp.MustCompile("^(?:" + pattern + ")$").MatchString(got) {
			ts.Fatalf("%s is %s, want %s", path, got, pattern)
		}
	}
}

// keep NAME PATH puts a member of the JSON output in a variable.
func scriptKeep(ts *testscript.TestScript, _ bool, arguments []string) {
	ts.Setenv(arguments[0], member(ts, arguments[1]))
}

func member(ts *testscript.TestScript, path string) string {
	var value any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &value))
	for step := range strings.SplitSeq(path, ".") {
		found := false
		switch parent := value.(type) {
		case map[string]any:
			value, found = parent[step]
		case []any:
			if i, err := strconv.Atoi(step); err == nil && i < len(parent) {
				value, found = parent[i], true
			}
		}
		if !found {
			ts.Fatalf("the output has no %s", path)
		}
	}
	return fmt.Sprint(value)
}

var (
	recordNumbers = regexp.MustCompile(`#\d+`)
	readCounts    = regexp.MustCompile(`(?m)   \d+ reads? in [\d.]+ m?s$`)
)

// golden FILE compares the output with a file, leaving out record numbers and how many reads there was time for.
func scriptGolden(ts *testscript.TestScript, _ bool, arguments []string) {
	got := readCounts.ReplaceAllString(recordNumbers.ReplaceAllString(ts.ReadFile("stdout"), "#N"), "")
	if difference := cmp.Diff(ts.ReadFile(arguments[0]), strings.ReplaceAll(got, ts.Getenv("WORK"), "$WORK")); difference != "" {
		ts.Fatalf("(-want +got):\n%s", difference)
	}
}
