package witness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
)

var browserNames = []string{"chromium", "chromium-browser", "google-chrome-stable", "google-chrome", "chrome"}

var macApplications = []string{"Chromium.app/Contents/MacOS/Chromium", "Google Chrome.app/Contents/MacOS/Google Chrome"}

// Find returns the browser's executable: the configured one, or else the first Chromium or Chrome there is.
func Find(configured string) (string, error) {
	if configured != "" {
		path, err := exec.LookPath(configured)
		if err != nil {
			const remedy = "correct browser.path in config.toml, or remove it to have one found"
			return "", fmt.Errorf("the browser %q cannot be run (%w); %s", configured, errors.Unwrap(err), remedy)
		}
		return path, nil
	}
	found, err := installed()
	if err != nil {
		return "", err
	}
	return found[0], nil
}

// installed lists this machine's browsers, in the order in which they are tried. It fails if there is none.
func installed() (found []string, _ error) {
	candidates := slices.Clone(browserNames)
	remedy := "sudo apt-get install chromium"
	if runtime.GOOS == "darwin" {
		remedy = "brew install --cask google-chrome"
		for _, application := range macApplications {
			forEveryone := filepath.Join("/Applications", application)
			forThisUser := filepath.Join(os.Getenv("HOME"), "Applications", application)
			candidates = append(candidates, forEveryone, forThisUser)
		}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			found = append(found, path)
		}
	}
	if found == nil {
		return nil, fmt.Errorf("no Chromium or Chrome was found; install one (%s), or set browser.path in config.toml", remedy)
	}
	return found, nil
}

// HasDisplay reports whether a browser could open a window.
func HasDisplay() bool {
	if runtime.GOOS == "darwin" {
		return os.Getenv("SSH_CONNECTION") == "" && os.Getenv("CI") == ""
	}
	return os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != ""
}
