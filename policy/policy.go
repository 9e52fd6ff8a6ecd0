// Package policy parses the policy language and judges a history against it.
//
// Judging is a pure function of the policy and the records: this package reads no clock, file or
// network, so a receipt is judged the same everywhere. docs/policy.md describes the language.
package policy

import (
	"maps"
	"slices"
	"strings"

	"onlooker/internal/webtext"

	"onlooker/internal/tomldoc"
)

// MaxSize is the largest policy that Parse reads.
const MaxSize = tomldoc.MaxSize

const languageVersion = 1

// Policy is a parsed policy with its variables filled in.
type Policy struct {
	doc      *tomldoc.Document
	task     string
	origins  []string
	vars     map[string]string
	accept   []string
	reads    []*deferred[*selector]
	allow    []*deferred[*selector]
	checks   []*definition
	captures map[string]*definition // by variable
	auth     auth
	redact   Redaction
	warnings tomldoc.Problems
}

// definition is one check as written.
type definition struct {
	name, kind string
	node       *tomldoc.Node
	rule       *deferred[rule]
}

// rule is a compiled check.
type rule interface {
	judge(j *judge) outcome
}

// Redaction lists the names that a policy adds to, or keeps from, what is treated as secret.
type Redaction struct {
	Form, Query, Header, JSON, Keep []string
}

// Options are what the caller adds to a policy's text.
type Options struct {
	// Vars override the policy's [vars].
	Vars map[string]string
	// Accept adds to the policy's accept.
	Accept []string
	// Unbound lets variables have no value, so that a policy can be validated before it is used.
	// Such a policy must not judge.
	Unbound bool
}

// Parse reads a policy. The error lists every fault, each with its line; name is the file's, for those messages.
func Parse(name string, text []byte, options Options) (*Policy, error) {
	doc, err := tomldoc.Parse(name, text)
	if err != nil {
		return nil, err
	}
	p := &Policy{doc: doc, captures: map[string]*definition{}}
	c := &compiler{Document: doc, policy: p, used: map[string]bool{}}
	if options.Unbound {
		c.unbound = map[*tomldoc.Node]bool{}
	}
	if version := doc.Root.Get("version"); version != nil && doc.OtherVersion(version, languageVersion) {
		doc.Errorf(version, "this onlooker reads version %d of the policy language, not %s; upgrade onlooker or correct the version",
			languageVersion, version.Describe())
		return nil, doc.Err()
	}
	c.declareChecks()
	c.declareVars(options.Vars)
	c.origins(doc.Root.Get("origin"))
	for _, n := range doc.Root.Children {
		c.topLevel(n)
	}
	for _, name := range options.Accept {
		c.acceptWeakness(nil, name)
	}
	for _, check := range p.checks {
		check.rule = compile(c, check.node, kinds[check.kind].compile)
	}
	c.checkDependencies()
	if err := doc.Err(); err != nil {
		return nil, err
	}
	c.warnOfUnusedVars(options.Vars)
	return p, nil
}

// Task is the goal in words, or "".
func (p *Policy) Task() string { return p.task }

// Text is the policy as it is pinned: in UTF-8, with plain line feeds.
func (p *Policy) Text() string { return p.doc.Text }

// Origins are the application's.
func (p *Policy) Origins() []string { return slices.Clone(p.origins) }

// Vars are the values of the variables, defaults included.
func (p *Policy) Vars() map[string]string { return maps.Clone(p.vars) }

// Redaction is the policy's [redact] table.
func (p *Policy) Redaction() Redaction { return p.redact }

// Checks are the names of the checks that get a verdict, in the order written.
func (p *Policy) Checks() []string {
	var names []string
	for _, check := range p.checks {
		if check.kind != kindBlocked {
			names = append(names, check.name)
		}
	}
	return names
}

// Warnings describe what is valid but probably not meant, such as a check that cannot fail.
func (p *Policy) Warnings() []string {
	texts := make([]string, len(p.warnings))
	for i, warning := range p.warnings {
		texts[i] = warning.String()
	}
	return texts
}

// AboutAbsence reports whether any check says that something must not happen, so that watching
// longer could still break it.
func (p *Policy) AboutAbsence() bool {
	return slices.ContainsFunc(p.checks, func(check *definition) bool {
		switch r := check.rule.sample.(type) {
		case counting:
			return r.limits().bounded() || r.limits().last
		case *readbackRule:
			return r.unchanged || r.list != nil
		case *approvalRule:
			return false
		case *pageRule:
			return !r.ever && slices.ContainsFunc(r.fields, func(f *field) bool { return f.matcher.negative() })
		}
		return true
	})
}

func (p *Policy) has(kind string) bool {
	return slices.ContainsFunc(p.checks, func(check *definition) bool { return check.kind == kind })
}

func (p *Policy) check(name string) *definition {
	for _, check := range p.checks {
		if check.name == name {
			return check
		}
	}
	return nil
}

func (p *Policy) inOrigin(u webtext.URL) bool { return slices.Contains(p.origins, u.Origin) }

func (p *Policy) originList() string { return strings.Join(p.origins, ", ") }

// Renders reports whether a readback is loaded in a browser, and so needs the agent's web storage.
func (p *Policy) Renders() bool {
	return slices.ContainsFunc(p.checks, func(check *definition) bool {
		r, ok := check.rule.sample.(*readbackRule)
		return ok && r.render
	})
}
