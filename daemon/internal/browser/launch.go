// Package browser starts browsers, and keeps the one of a station running and observed.
package browser

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"

	"onlooker/daemon/internal/config"
	"onlooker/proxy"
	"onlooker/witness"
)

// Launcher starts browsers as the configuration says, and proxies for them.
type Launcher struct {
	Config   func() *config.Config
	CA       *proxy.CA
	Upstream *proxy.Upstream
}

// Options are what one browser adds to the configuration.
type Options struct {
	Headless bool
	Profile  string            // empty for one that is deleted with the browser
	Identity *witness.Identity // what a Keeper signs the browser in with
}

// Launch starts a browser behind a proxy.
func (l Launcher) Launch(ctx context.Context, proxyAddress string, options Options) (*witness.Browser, error) {
	c := l.Config()
	if _, err := witness.Find(c.BrowserPath); err != nil {
		return nil, err
	}
	return witness.Launch(ctx, witness.LaunchOptions{
		Path: c.BrowserPath, Args: c.BrowserArgs, Headless: c.Headless || options.Headless, Profile: options.Profile,
		Proxy: proxyAddress, TrustSPKI: l.CA.SPKI(), AllowHosts: c.Upstream.AllowHosts,
	})
}

func remainsFile(journalDir string) string { return filepath.Join(journalDir, "browser.json") }

// ClearRemains ends the browser that a journal's last writer left behind, if it did.
func ClearRemains(journalDir string) {
	var remains witness.Remains
	if data, err := os.ReadFile(remainsFile(journalDir)); err == nil && json.Unmarshal(data, &remains) == nil {
		remains.Clear()
		_ = os.Remove(remainsFile(journalDir))
	}
}
