package daemon

import (
	"context"
	"os"
	"path/filepath"

	"onlooker/daemon/internal/browser"
	"onlooker/daemon/internal/store"
)

// TryProfile starts a browser as the daemon would, and returns which one started and where the daemon's profile is.
// The browser gets a profile of its own inside that folder, so the daemon's logins are left alone.
func (h *Host) TryProfile(ctx context.Context) (executable, profile string, err error) {
	// Nothing listens on this port, so whatever the browser asks for by itself goes nowhere.
	const noProxy = "127.0.0.1:0"
	trial := filepath.Join(h.home.Profile(), "trial-"+store.NewSessionID())
	defer os.RemoveAll(trial) //nolint:errcheck // at worst an empty profile is left over
	started, err := h.launcher.Launch(ctx, noProxy, browser.Options{Headless: true, Profile: trial})
	if err != nil {
		return "", "", err
	}
	started.Close()
	return started.Path, filepath.Dir(started.Profile), os.RemoveAll(started.Profile)
}
