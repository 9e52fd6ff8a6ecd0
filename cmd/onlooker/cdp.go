package main

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpguts"

	"onlooker/daemon"
	"onlooker/witness"
)

// cdpFlags name a browser that onlooker does not start.
type cdpFlags struct {
	address string
	headers []string
	allTabs bool
}

func (f *cdpFlags) add(c *cobra.Command) {
	c.Flags().StringVar(&f.address, "cdp", "",
		"watch the running browser at this `address`: an http(s) or ws(s) URL, a profile's path, chrome or chromium")
	c.Flags().StringArrayVar(&f.headers, "cdp-header", nil,
		"with --cdp, connect with this `'Name: value'`; here and in the address, ${NAME} is read from the environment")
	c.Flags().BoolVar(&f.allTabs, "all-tabs", false, "with --cdp, also record tabs that are not on the policy's origins")
	c.PreRunE = func(c *cobra.Command, _ []string) error {
		if c.Flags().Changed("cdp") && f.address == "" {
			return errors.New("--cdp is empty; give a browser's address, or leave the flag out")
		}
		return nil
	}
}

// apply puts the browser into the terms. Its errors quote no value, since any may be a secret.
func (f *cdpFlags) apply(t *daemon.Terms) error {
	if f.address == "" {
		if f.headers != nil || f.allTabs {
			return errors.New("--cdp-header and --all-tabs go with --cdp")
		}
		return nil
	}
	t.AllTabs, t.CDPHeader = f.allTabs, http.Header{}
	for i, written := range f.headers {
		line, err := fromEnvironment("--cdp-header", written)
		if err != nil {
			return err
		}
		name, value, hasColon := strings.Cut(line, ":")
		value = strings.TrimSpace(value)
		isSound := hasColon && httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value)
		if !isSound {
			return fmt.Errorf("--cdp-header number %d is not a header; write it on one line, as 'Name: value'", i+1)
		}
		t.CDPHeader.Add(name, value)
	}
	address, err := fromEnvironment("--cdp", f.address)
	if err != nil {
		return err
	}
	// A daemon may host the run, and it has another folder and environment to look for a profile with.
	t.CDP, err = witness.Locate(address)
	return err
}

var environmentReference = regexp.MustCompile(`\$\{\w+\}`)

// fromEnvironment replaces each ${NAME}, so that a secret need not be on the command line.
func fromEnvironment(flag, text string) (expanded string, err error) {
	expanded = environmentReference.ReplaceAllStringFunc(text, func(reference string) string {
		name := strings.Trim(reference, "${}")
		value := os.Getenv(name)
		if value == "" {
			err = fmt.Errorf("%s needs the environment variable %s, which is empty or not set", flag, name)
		}
		return value
	})
	return expanded, err
}
