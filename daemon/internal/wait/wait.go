// Package wait has the pause that every polling loop of the daemon uses.
package wait

import (
	"context"
	"time"
)

// Poll is how often a condition that gives no signal is looked at.
const Poll = 25 * time.Millisecond

// For waits for a length of time, and reports false if ctx ends first.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
