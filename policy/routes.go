package policy

import (
	"slices"
	"strings"

	"onlooker/internal/tomldoc"
)

// route is [route.NAME]: another way to do the task, with some checks in the place of others.
type route struct {
	node *tomldoc.Node
	// with are the checks that only this route must meet, and without those that it need not.
	with, without []string
}

func (c compiler) routes(table *tomldoc.Node) {
	for _, n := range c.Table(table) {
		r := route{node: n}
		for _, key := range c.Table(n) {
			switch key.Key {
			case "with":
				r.with = c.checkNames(key)
			case "without":
				r.without = c.checkNames(key)
			default:
				c.Unknown(key, "[route."+n.Key+"]", []string{"with", "without"})
			}
		}
		c.policy.routes = append(c.policy.routes, r)
	}
}

func (c compiler) checkNames(list *tomldoc.Node) []string {
	names := c.Strings(list)
	for _, name := range names {
		if c.policy.check(name) == nil {
			c.Errorf(list, "%s names no check: %q; the checks are %s", list.Key, name, strings.Join(c.policy.Checks(), ", "))
		}
	}
	return names
}

// refuseBrokenRoutes finds a route that leaves out a check which one of its own checks waits for.
func (c compiler) refuseBrokenRoutes() {
	if len(c.policy.routes) == 0 || c.Err() != nil {
		return
	}
	for _, way := range c.policy.ways() {
		for _, check := range way.checks {
			for _, needed := range c.dependencies(check) {
				if way.check(needed.name) == nil {
					const fault = "%s needs %s, which a route leaves out; leave out both or neither"
					c.Errorf(check.node, fault, check.name, needed.name)
				}
			}
		}
	}
}

// ways are the policy as each of its routes has it. The first is the way that no [route] describes.
func (p *Policy) ways() (ways []*Policy) {
	belongsToRoute := map[string]bool{}
	for _, r := range p.routes {
		for _, name := range r.with {
			belongsToRoute[name] = true
		}
	}
	for _, r := range append([]route{{}}, p.routes...) {
		way := *p
		way.checks = slices.DeleteFunc(slices.Clone(p.checks), func(check *definition) bool {
			isAnothers := belongsToRoute[check.name] && !slices.Contains(r.with, check.name)
			return isAnothers || slices.Contains(r.without, check.name)
		})
		ways = append(ways, &way)
	}
	return ways
}

// isNearerThan reports whether a route came closer to being verified than another did.
func (r *Result) isNearerThan(other *Result) bool {
	order := []Verdict{Verified, Inconclusive, Failed}
	if r.Verdict != other.Verdict {
		return slices.Index(order, r.Verdict) < slices.Index(order, other.Verdict)
	}
	return r.unmet() < other.unmet()
}

func (r *Result) unmet() (count int) {
	for _, check := range r.Checks {
		if check.Verdict != Verified {
			count++
		}
	}
	return count
}
