// Package service makes the daemon start with the user's session: a systemd user unit, or a launchd agent.
package service

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const (
	unitName = "onlooker.service"
	label    = "dev.onlooker.daemon"
)

// Service is a definition for one platform's service manager.
type Service struct {
	Path       string
	Definition string
	// These are the manager's commands. makeWay stops an earlier service, and fails harmlessly if there is none.
	makeWay, enable, disable [][]string
}

// For describes the service on a platform. env is what the daemon must inherit, and log takes its output under launchd.
func For(platform, executable, log string, env map[string]string) (*Service, error) {
	user, err := os.UserHomeDir()
	if err != nil {
		return nil, err
	}
	if platform == "darwin" {
		path, domain := filepath.Join(user, "Library", "LaunchAgents", label+".plist"), fmt.Sprintf("gui/%d", os.Getuid())
		bootOut := [][]string{{"launchctl", "bootout", domain + "/" + label}}
		return &Service{Path: path, Definition: plist(executable, log, env),
			makeWay: bootOut, enable: [][]string{{"launchctl", "bootstrap", domain, path}}, disable: bootOut}, nil
	}
	systemctl := func(arguments ...string) []string { return append([]string{"systemctl", "--user"}, arguments...) }
	config := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(user, ".config"))
	// Unlike enable, reenable also takes the unit out of a target that an earlier definition named.
	return &Service{
		Path:       filepath.Join(config, "systemd", "user", unitName),
		Definition: unit(executable, env, hasDesktop()),
		enable:     [][]string{systemctl("daemon-reload"), systemctl("reenable", unitName), systemctl("restart", unitName)},
		disable:    [][]string{systemctl("disable", "--now", unitName)},
	}, nil
}

var unitEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%", "\n", `\n`)

const desktopTarget = "graphical-session.target"

// hasDesktop reports whether systemd knows of a desktop session. Servers and some window managers never start one.
func hasDesktop() bool {
	state, _ := exec.Command("systemctl", "--user", "is-active", desktopTarget).Output()
	return strings.TrimSpace(string(state)) == "active"
}

// unit starts and stops the daemon with the desktop, if there is one. The default target is reached before
// there is a display, and a daemon that started then could never open a window.
func unit(executable string, env map[string]string, desktop bool) string {
	wantedBy, ties := "default.target", ""
	if desktop {
		wantedBy, ties = desktopTarget, "After="+desktopTarget+"\nPartOf="+desktopTarget+"\n"
	}
	var environment string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		environment += fmt.Sprintf("Environment=\"%s=%s\"\n", name, unitEscapes.Replace(env[name]))
	}
	return fmt.Sprintf(`[Unit]
Description=onlooker, the independent witness for browser agents
%s
[Service]
ExecStart="%s" daemon
%sRestart=on-failure
RestartSec=1
# The daemon closes its browser itself, so that logins are saved.
KillMode=mixed
UMask=0077

[Install]
WantedBy=%s
`, ties, unitEscapes.Replace(executable), environment, wantedBy)
}

func plist(executable, log string, env map[string]string) string {
	escape := func(text string) string {
		var out bytes.Buffer
		_ = xml.EscapeText(&out, []byte(text))
		return out.String()
	}
	var environment string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		environment += fmt.Sprintf("    <key>%s</key><string>%s</string>\n", name, escape(env[name]))
	}
	return fmt.Sprintf(`<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key><string>%s</string>
  <key>ProgramArguments</key><array><string>%s</string><string>daemon</string></array>
  <key>EnvironmentVariables</key>
  <dict>
%s  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>Umask</key><integer>63</integer>
  <key>StandardErrorPath</key><string>%s</string>
</dict>
</plist>
`, label, escape(executable), environment, escape(log))
}
