package journal

import "time"

// clock gives times that never go back. It follows the wall clock, even when that jumps forwards after
// sleep. If the wall clock is set back, it goes on from its last time by the monotonic clock.
type clock struct {
	last    time.Time // the last time given, which has no monotonic part
	sampled time.Time // what time.Now returned then
}

func (c *clock) now() time.Time { return c.at(time.Now()) }

func (c *clock) at(sample time.Time) time.Time {
	now := sample.UTC()
	if now.Before(c.last) {
		now = c.last
		if !c.sampled.IsZero() {
			now = now.Add(max(sample.Sub(c.sampled), 0))
		}
	}
	c.last, c.sampled = now, sample
	return now.Truncate(time.Microsecond)
}
