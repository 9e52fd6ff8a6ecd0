// Package catch puts onlooker in the place of the Chromium that an agent launches.
//
// [Install] writes the stand-in, a script that runs [StandIn.Run], and leads the agent's tools to it in two ways:
//
//   - Hooks in Node.js and Python hand it each program that is started with a debugging flag, and ChromeDriver.
//     Playwright is a Node.js program in every language.
//   - The variables that name a browser name the stand-in.
//
// The stand-in has the run's host start the real browser, and then behaves as that would: it carries the
// debugging pipe, or names the port.
package catch

import (
	"crypto/sha256"
	"crypto/x509"
	_ "embed"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"onlooker/cmd/onlooker/internal/report"
	"onlooker/daemon"
	"onlooker/witness"
)

const (
	// Command is the subcommand that the stand-in runs.
	Command = "stand-in"
	// standInVariable names the stand-in. The hooks read it, and use programFlag.
	standInVariable = "ONLOOKER_BROWSER"
	// programFlag tells the stand-in which program the agent meant to start.
	programFlag = "--onlooker-program="
)

var (
	//go:embed preload.cjs
	nodeHook []byte
	//go:embed sitecustomize.py
	pythonHook []byte
)

// Install writes a run's stand-in, and returns the agent's environment with the variables that lead to it.
// After release the hooks do nothing. Their files stay, since Node.js will not start if a preload is missing,
// and a process that the agent left behind may still start one.
func Install(home daemon.Home, run *daemon.Run, inherited []string) (env []string, release func(), err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	browser, _ := home.Browser() // if there is none, a launch says so
	hooks := filepath.Join(home.State, "catch")
	standIn, preload := filepath.Join(hooks, run.Session, "chrome"), filepath.Join(hooks, "preload.cjs")
	script := "#!/bin/sh\nexec"
	for _, word := range []string{self, Command, run.Socket(), run.Session} {
		script += " " + report.Shell(word)
	}
	script += " " + report.Shell(browser) + ` "$@"` + "\n"
	release = func() { _ = os.RemoveAll(filepath.Dir(standIn)) }
	proxyFlags, err := behindProxy(run.Endpoints)
	err = errors.Join(err,
		os.MkdirAll(filepath.Dir(standIn), 0o700),
		os.WriteFile(standIn, []byte(script), 0o700), //nolint:gosec // it is a program
		daemon.WriteFile(preload, nodeHook),
		daemon.WriteFile(filepath.Join(hooks, "sitecustomize.py"), pythonHook),
	)
	if err != nil {
		release()
		return nil, nil, err
	}

	env = slices.Clone(inherited)
	set := func(name, value string) { env = append(env, name+"="+value) }
	// What an enclosing run has set is not the user's, and is replaced.
	outer := os.Getenv(standInVariable)
	for _, name := range browserVariables() {
		if value := os.Getenv(name); value == "" || value == outer {
			set(name, standIn)
		}
	}
	set(standInVariable, standIn)
	set("NODE_OPTIONS", strings.TrimSpace("--require "+nodeQuote(preload)+" "+os.Getenv("NODE_OPTIONS")))
	set("PYTHONPATH", strings.Join(append([]string{hooks}, filepath.SplitList(os.Getenv("PYTHONPATH"))...), ":"))
	// A Chromium that slips past the stand-in at least uses the proxy, where it shows as a gap. On a desktop
	// that could be the user's everyday browser, opened by a link, so there it is left alone.
	extra := os.Getenv(witness.ExtraFlagsVariable)
	setByOuterRun := outer != "" && strings.HasPrefix(extra, "--proxy-server=")
	free := extra == "" || setByOuterRun
	if free && !witness.HasDisplay() {
		set(witness.ExtraFlagsVariable, proxyFlags)
	}
	return env, release, nil
}

// browserVariables name a Chromium's executable to browser-use, chrome-launcher, Selenium and Puppeteer.
// Puppeteer's goes for its Firefox too, so it is left out for a user who has that.
func browserVariables() []string {
	names := []string{"CHROME_PATH", "SE_CHROME_PATH"}
	cache := os.Getenv("PUPPETEER_CACHE_DIR")
	if cache == "" {
		cache = filepath.Join(os.Getenv("HOME"), ".cache", "puppeteer")
	}
	if _, err := os.Stat(filepath.Join(cache, "firefox")); err != nil {
		names = append(names, "PUPPETEER_EXECUTABLE_PATH")
	}
	return names
}

// nodeQuote quotes a word for NODE_OPTIONS. Most need none, and some tools split the variable at spaces.
func nodeQuote(word string) string {
	if strings.ContainsAny(word, ` "\`) {
		return strconv.Quote(word)
	}
	return word
}

// behindProxy returns the flags that put a Chromium behind a run's proxy.
func behindProxy(run daemon.Endpoints) (string, error) {
	text, err := os.ReadFile(run.CAFile)
	block, _ := pem.Decode(text)
	if block == nil {
		return "", errors.Join(fmt.Errorf("%s holds no certificate", run.CAFile), err)
	}
	ca, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return "", err
	}
	key := sha256.Sum256(ca.RawSubjectPublicKeyInfo)
	return fmt.Sprintf("--proxy-server=%s --proxy-bypass-list=<-loopback> --ignore-certificate-errors-spki-list=%s",
		run.ProxyURL, base64.StdEncoding.EncodeToString(key[:])), nil
}
