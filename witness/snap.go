package witness

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// snapCommand finds a snap's name in its command's path, or in a script that runs that command.
var snapCommand = regexp.MustCompile(`/snap/bin/([a-z0-9-]+)`)

// snap is a browser that snapd confines. It has a /tmp of its own, and cannot write under the hidden folders of the home.
type snap struct {
	home string
	// common is a folder that both it and we can write in.
	common string
}

// snapOf returns nil for a browser that is not a snap. On Ubuntu, /usr/bin/chromium-browser is a script that runs one.
func snapOf(executable string) *snap {
	linked, _ := os.Readlink(executable)
	found := snapCommand.FindStringSubmatch(executable + "\n" + linked + "\n" + scriptText(executable))
	home, err := os.UserHomeDir()
	if found == nil || err != nil {
		return nil
	}
	return &snap{home: home, common: filepath.Join(home, "snap", found[1], "common")}
}

// scriptText is empty unless the file is a script.
func scriptText(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	const longest = 16 << 10
	text, _ := io.ReadAll(io.LimitReader(file, longest))
	if !strings.HasPrefix(string(text), "#!") {
		return ""
	}
	return string(text)
}

// placeFor returns a profile's own path if the snap can write there, and otherwise the same path under the snap's folder.
func (s *snap) placeFor(profile string) string {
	absolute, _ := filepath.Abs(profile)
	absolute = cmp.Or(absolute, profile)
	inHome, isInHome := strings.CutPrefix(absolute, filepath.Clean(s.home)+"/")
	if isInHome && !strings.HasPrefix(inHome, ".") {
		return profile
	}
	return filepath.Join(s.common, "onlooker", inHome)
}
