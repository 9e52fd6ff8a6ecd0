// Package browser starts browsers, and keeps the one of a station running and observed.
package browser

import (
	"cmp"
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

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

	wish *Wish // what the agent asked for, if the browser is a guest
}

// Launch starts a browser behind a proxy.
func (l Launcher) Launch(ctx context.Context, proxyAddress string, options Options) (*witness.Browser, error) {
	c := l.Config()
	wish := options.wish
	if wish == nil {
		wish = &Wish{Headless: c.Headless || options.Headless}
	}
	path := cmp.Or(wish.Program, c.BrowserPath)
	if _, err := witness.Find(path); err != nil {
		return nil, err
	}
	return witness.Launch(ctx, witness.LaunchOptions{
		Path: path, Args: slices.Concat(c.BrowserArgs, wish.Args), Headless: wish.Headless, Profile: options.Profile,
		Env: wish.Env, Dir: wish.Dir,
		Proxy: proxyAddress, TrustSPKI: l.CA.SPKI(), AllowHosts: c.Upstream.AllowHosts,
	})
}

func remainsFile(journalDir, guestName string) string {
	return filepath.Join(journalDir, "browser"+guestName+".json")
}

// ClearRemains ends the browsers that a journal's last writer left behind, if it did.
func ClearRemains(journalDir string) {
	names, _ := fs.Glob(os.DirFS(journalDir), remainsFile("", "*"))
	for _, name := range names {
		var remains witness.Remains
		file := filepath.Join(journalDir, name)
		if data, err := os.ReadFile(file); err == nil && json.Unmarshal(data, &remains) == nil {
			remains.Clear()
			_ = os.Remove(file)
		}
	}
}
