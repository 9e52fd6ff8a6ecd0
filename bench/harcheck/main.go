// Command harcheck loads every .har under a folder. Where mitmproxy's flows for X.har lie beside it in X.json,
// it compares method, URL, status and bodies. It sends nothing.
//
//	go run ./bench/harcheck FOLDER
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"onlooker/internal/evidence"
	"onlooker/internal/har"
	"onlooker/internal/webtext"
)

// flow is one entry as mitmproxy read it.
type flow struct {
	Request struct {
		Method, Scheme, Host, Path, ContentHash string
		Port                                    int
	}
	Response struct {
		Status      int `json:"status_code"`
		ContentHash string
	}
}

type exchange struct {
	method, url    string
	status         int
	sent, received *evidence.Body
}

// exchanges holds a HAR's exchanges by their place in the file, from 1.
type exchanges map[string]*exchange

func (all exchanges) Record(r evidence.Record) {
	switch {
	case r.Request != nil:
		all[r.Request.ID] = &exchange{method: r.Request.Method, url: r.Request.URL, sent: &evidence.Body{}}
	case r.Upload != nil:
		all[r.Upload.ID].sent = r.Upload.Body
	case r.Response != nil:
		all[r.Response.ID].status = r.Response.Status
	case r.End != nil:
		all[r.End.ID].received = r.End.Body
	}
}

type tally struct {
	counts map[string]int
	faults int
}

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: go run ./bench/harcheck FOLDER")
		os.Exit(2)
	}
	t := &tally{counts: map[string]int{}}
	err := filepath.WalkDir(os.Args[1], func(path string, _ fs.DirEntry, err error) error {
		if err == nil && filepath.Ext(path) == ".har" {
			if err := t.check(path); err != nil {
				t.fault("%v", err)
			}
		}
		return err
	})
	if err != nil {
		t.fault("%v", err)
	} else if t.counts["files loaded"] == 0 {
		t.fault("no .har file under %s was loaded", os.Args[1])
	}
	for _, name := range slices.Sorted(maps.Keys(t.counts)) {
		fmt.Printf("%5d %s\n", t.counts[name], name)
	}
	fmt.Printf("%5d faults\n", t.faults)
	if t.faults > 0 {
		os.Exit(1)
	}
}

func (t *tally) fault(format string, arguments ...any) {
	t.faults++
	fmt.Printf(format+"\n", arguments...)
}

func (t *tally) check(path string) error {
	file, err := har.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	ours := exchanges{}
	if err := file.Read(ours); err != nil {
		return err
	}
	t.counts["files loaded"]++
	t.counts["exchanges loaded"] += len(ours)
	data, err := os.ReadFile(strings.TrimSuffix(path, ".har") + ".json")
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var theirs []flow
	if err := errors.Join(err, json.Unmarshal(data, &theirs)); err != nil {
		return fmt.Errorf("the flows beside %s: %w", path, err)
	} else if len(theirs) != len(ours) {
		return fmt.Errorf("%s: %d exchanges, and mitmproxy has %d", path, len(ours), len(theirs))
	}
	t.counts["files compared"]++
	for i, f := range theirs {
		t.compare(fmt.Sprintf("%s entry %d", path, i+1), ours[strconv.Itoa(i+1)], f)
	}
	return nil
}

func (t *tally) compare(where string, x *exchange, f flow) {
	if x == nil {
		t.fault("%s was not read", where)
		return
	}
	same := func(what string, ours, theirs any) {
		if ours == theirs {
			t.counts[what+" agree"]++
		} else {
			t.fault("%s: %s differ: %v, and mitmproxy has %v", where, what, ours, theirs)
		}
	}
	body := func(what string, ours *evidence.Body, digest string) {
		switch {
		case ours == nil:
			t.counts[what+" unknown: there was no answer"]++
		case ours.Lost != "" && digest == evidence.Digest(nil):
			t.counts[what+" unknown, where mitmproxy has an empty one: "+ours.Lost]++
		case ours.Lost != "":
			t.counts[what+" unknown: "+ours.Lost]++
		default:
			same(what, evidence.Digest(ours.Data), digest)
		}
	}
	theirURL := fmt.Sprintf("%s://%s:%d%s", f.Request.Scheme, f.Request.Host, f.Request.Port, f.Request.Path)
	ours, theirs := webtext.ParseURL(x.url), webtext.ParseURL(theirURL)
	same("methods", x.method, f.Request.Method)
	same("URLs", ours.Origin+ours.Path+"?"+ours.Query, theirs.Origin+theirs.Path+"?"+theirs.Query)
	same("statuses", x.status, f.Response.Status)
	body("request bodies", x.sent, f.Request.ContentHash)
	body("response bodies", x.received, f.Response.ContentHash)
}
