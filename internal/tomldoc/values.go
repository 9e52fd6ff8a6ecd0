package tomldoc

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Table returns a table's keys, or notes that the node is no table.
func (d *Document) Table(n *Node) []*Node {
	if !n.IsTable {
		d.Errorf(n, "%s must be a table, not %s", n.Key, n.Describe())
		return nil
	}
	return n.Children
}

// String returns a node's text, or notes that it has none.
func (d *Document) String(n *Node) (string, bool) {
	s, ok := n.Value.(string)
	if !ok {
		d.Errorf(n, "%s must be text in quotes, not %s", n.Key, n.Describe())
	}
	return s, ok
}

// Strings returns a list of texts. One text counts as a list of one.
func (d *Document) Strings(n *Node) []string {
	texts := []string{}
	for _, item := range n.Items() {
		if s, ok := d.String(item); ok {
			texts = append(texts, s)
		}
	}
	return texts
}

// Bool returns a node's truth, or notes that it has none.
func (d *Document) Bool(n *Node) bool {
	b, ok := n.Value.(bool)
	if !ok {
		d.Errorf(n, "%s must be true or false, without quotes, not %s", n.Key, n.Describe())
	}
	return b
}

// OtherVersion reports whether a node names a version of the format other than the known one. The known
// version in quotes is noted as a fault but reported as false, since the rest of the file can still be read.
func (d *Document) OtherVersion(n *Node, known int) bool {
	if n.Value == fmt.Sprint(known) {
		d.Errorf(n, "version is a number; remove the quotes")
		return false
	}
	return n.Value != int64(known)
}

// Duration reads a text such as "5s" or "14d", or a number of seconds.
func (d *Document) Duration(n *Node) time.Duration {
	duration, err := ParseDuration(fmt.Sprint(n.Value))
	if err != nil {
		d.Errorf(n, `%s must be a length of time such as "5s" or "2m", not %s`, n.Key, n.Describe())
	}
	return duration
}

// ParseDuration reads what time.ParseDuration does, a number of days such as "14d", or a number of seconds.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.ReplaceAll(text, " ", "")
	duration, err := time.ParseDuration(text)
	if days, ok := strings.CutSuffix(text, "d"); ok {
		duration, err = time.ParseDuration(days + "h")
		if !isNumber(days) || duration > math.MaxInt64/24 {
			err = strconv.ErrRange
		}
		duration *= 24
	} else if err != nil && isNumber(text) {
		duration, err = time.ParseDuration(text + "s")
	}
	if err != nil || duration < 0 {
		return 0, fmt.Errorf("%q is not a length of time; write one like 30s, 10m or 2h", text)
	}
	return duration, nil
}

func isNumber(text string) bool { return strings.Trim(text, "0123456789.") == "" }

// Describe names a node's value for a message.
func (n *Node) Describe() string {
	switch v := n.Value.(type) {
	case nil:
		if n.IsTable {
			return "a table"
		}
		return "a list"
	case string:
		return fmt.Sprintf("the text %.60q", v)
	case time.Time:
		return "a date"
	}
	return fmt.Sprint(n.Value)
}
