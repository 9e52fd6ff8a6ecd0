package setup

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/tailscale/hujson"

	"onlooker/internal/testkit"
)

// planned saves one of an agent's files, and returns the change to it.
func planned(t *testing.T, name, text string) (Change, error) {
	dir := t.TempDir()
	path := filepath.Join(dir, name)
	testkit.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	testkit.Must(t, os.WriteFile(path, []byte(text), 0o600))
	changes, err := Plan(filepath.Dir(name)[1:], dir, "/my tools/onlooker")
	for _, change := range changes {
		if change.Path == path {
			return change, err
		}
	}
	return Change{}, err
}

func onlyAdds(before, after string) bool {
	for i := range len(after) {
		before = strings.TrimPrefix(before, after[i:i+1])
	}
	return before == ""
}

const claude, cursor, codex = ".claude/settings.json", ".cursor/hooks.json", ".codex/config.toml"

func TestMergingKeepsEveryByte(t *testing.T) {
	for name, test := range map[string]struct{ file, text string }{
		"an empty file":                    {claude, ""},
		"one line":                         {claude, `{"model":"x" }`},
		"comments and a trailing comma":    {claude, "// mine\n{\n\t\"model\": \"x\", // why  \n\t/* more */\n\n}\n"},
		"a comment after the last member":  {claude, "{\n  \"model\": \"x\" // why\n}"},
		"another stop hook":                {claude, `{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]}}`},
		"another tool's hook of our shape": {claude, `{"hooks": {"Stop": [{"hooks": [{"command": "/src/onlooker/notify hook stop --agent claude"}]}]}}`},
		"a repeated name":                  {claude, `{"hooks": {}, "hooks": {}}`},
		"CRLF and a byte-order mark":       {cursor, "\ufeff{\r\n  \"version\": 1 // one\r\n}\r\n"},
		"mixed line ends":                  {cursor, "{\r\n  \"a\": 1,\n  \"b\": 2\r\n}\n"},
		"TOML that ends in blank lines":    {codex, "# mine\n[mcp_servers.other]\ncommand = 'x'\n\n\n\n"},
		"TOML with CRLF and no last break": {codex, "model = 'x'\r\n# the end"},
	} {
		t.Run(name, func(t *testing.T) {
			change, err := planned(t, test.file, test.text)
			testkit.Must(t, err)
			if !onlyAdds(test.text, change.After) {
				t.Errorf("bytes were lost: %q", change.After)
			}
			bare := func(text string) int { return strings.Count(text, "\n") - strings.Count(text, "\r\n") }
			if strings.Contains(test.text, "\r\n") && bare(change.After) != bare(test.text) {
				t.Errorf("new lines must end in CRLF, and old ones as they did: %q", change.After)
			}
			var config map[string]any
			want := `"'/my tools/onlooker' hook stop --agent `
			if test.file == codex {
				want = `"onlooker":{"args":["mcp"],"command":"/my tools/onlooker"`
				testkit.Must(t, toml.Unmarshal([]byte(change.After), &config))
			} else {
				standard, err := hujson.Standardize([]byte(strings.TrimPrefix(change.After, "\ufeff")))
				testkit.Must(t, err)
				testkit.Must(t, json.Unmarshal(standard, &config))
			}
			if read, _ := json.Marshal(config); strings.Count(string(read), want) != 1 {
				t.Errorf("want %s once in %s", want, read)
			}
			if again, err := planned(t, test.file, change.After); err != nil || again.After != change.After || again.Diff != "" {
				t.Errorf("a repeat changes %q, with error %v", again.Diff, err)
			}
		})
	}
}

func TestAHookThatTheUserHasAdaptedIsNotAddedAgain(t *testing.T) {
	for _, command := range []string{"onlooker hook stop --agent=cursor", `X=1 \"$HOME/bin/onlooker-dev\"  hook stop --json --agent cursor`} {
		change, err := planned(t, cursor, `{"version": 1, "hooks": {"stop": [{"command": "`+command+`"}]}}`)
		if err != nil || change.Diff != "" {
			t.Errorf("%s: got %q and %v", command, change.Diff, err)
		}
	}
}

func TestWhatCannotBeMergedIntoIsRefused(t *testing.T) {
	for _, test := range []struct{ file, text, want string }{
		{claude, `{"hooks": `, "not JSON"},
		{claude, `[]`, "the file is not an object"},
		{claude, `{"hooks": []}`, "hooks is not an object"},
		{cursor, `{"hooks": {"stop": {}}}`, "hooks.stop is not a list"},
		{cursor, "\xff\xfe{\x00}\x00", "not UTF-8"},
		{codex, "model = ", "line 1"},
		{codex, "mcp_servers = 3", "[mcp_servers.NAME]"},
		{codex, "[mcp_servers.playwright]\ncommand = 'x'\nenv_vars = 3", "playwright.env_vars must be a list"},
		{codex, "mcp_servers = { other = { command = 'x' } }", "[mcp_servers.NAME]"},
	} {
		if _, err := planned(t, test.file, test.text); err == nil || !strings.Contains(err.Error(), test.want) || !strings.Contains(err.Error(), test.file) {
			t.Errorf("%q: want an error with the file and %q, got %v", test.text, test.want, err)
		}
	}
}
