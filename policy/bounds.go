package policy

import (
	"fmt"
	"math"
	"strconv"

	"onlooker/internal/tomldoc"
	"onlooker/policy/internal/phrase"
	"onlooker/policy/internal/syntax"
)

// bounds say how often something must happen, and after what: the keys count and after.
type bounds struct {
	min, max int
	after    string
}

const unbounded = math.MaxInt

func (b bounds) hasMax() bool { return b.max != unbounded }

func (b bounds) String() string {
	var text string
	switch {
	case b.min == b.max:
		text = phrase.Times(b.min)
	case !b.hasMax():
		text = "at least " + phrase.Times(b.min)
	case b.min == 0:
		text = "at most " + phrase.Times(b.max)
	default:
		text = fmt.Sprintf("%d to %d times", b.min, b.max)
	}
	if b.after != "" {
		text += " after " + b.after
	}
	return text
}

func compileBounds(c *syntax.Compiler, table *tomldoc.Node) bounds {
	b := bounds{min: 1, max: unbounded}
	if after := table.Get("after"); after != nil {
		b.after, _ = c.String(after)
	}
	switch count := table.Get("count"); {
	case count == nil:
	case count.IsTable:
		b.min, b.max = compileRange(c, count)
	default:
		b.min = compileCount(c, count)
		b.max = b.min
	}
	return b
}

func compileRange(c *syntax.Compiler, table *tomldoc.Node) (least, most int) {
	most = unbounded
	for _, n := range table.Children {
		switch n.Key {
		case "min":
			least = compileCount(c, n)
		case "max":
			most = compileCount(c, n)
		default:
			c.Unknown(n, "count", []string{"min", "max"})
		}
	}
	switch {
	case c.CaptureUses() > 0: // the numbers may be stand-ins
	case least > most:
		c.Errorf(table, "count has a min above its max, so it cannot hold")
	case least == 0 && most == unbounded:
		c.Warnf(table, "any number fits this count, so the check cannot fail")
	}
	return least, most
}

func compileCount(c *syntax.Compiler, n *tomldoc.Node) int {
	text := fmt.Sprint(n.Value)
	if syntax.IsReference(n) {
		text = c.Expand(n, syntax.AsIs)
	}
	count, err := strconv.Atoi(text)
	if err != nil || count < 0 {
		c.Errorf(n, "%s must be a whole number, 0 or more, not %s", n.Key, n.Describe())
	}
	return count
}
