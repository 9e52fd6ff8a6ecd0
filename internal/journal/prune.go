package journal

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Retention bounds the history on disk.
type Retention struct {
	MaxSize int64
	MaxAge  time.Duration
	// Keep maps a journal's name to the first record that an open session still needs.
	Keep map[string]uint64
}

type candidate struct {
	segment
	size     int64
	modified time.Time
}

// Prune deletes the oldest segments of the journals under root until what is left is within bounds.
// Within a journal it deletes only from the start, and never the segment being written.
func Prune(root string, keep Retention, now time.Time) error {
	journals, err := os.ReadDir(root)
	if err != nil {
		return ignoreMissing(err)
	}
	var total int64
	var candidates []candidate
	for _, entry := range journals {
		dir := filepath.Join(root, entry.Name())
		all, _ := segments(dir)
		needed, isNeeded := keep.Keep[entry.Name()]
		var newest time.Time
		for i, s := range all {
			c := s.asCandidate()
			total += c.size
			if c.modified.After(newest) {
				newest = c.modified
			}
			// No segment may count as older than the one before it, or a change of the clock could get it
			// deleted from the middle of its journal.
			c.modified = newest
			last := i == len(all)-1
			beingWritten := last && InUse(dir)
			holdsNeeded := isNeeded && (last || all[i+1].first > needed)
			if beingWritten || holdsNeeded {
				continue
			}
			candidates = append(candidates, c)
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return a.modified.Compare(b.modified) })
	for _, c := range candidates {
		if total <= keep.MaxSize && now.Sub(c.modified) <= keep.MaxAge {
			break
		}
		if err := c.remove(); err != nil {
			return err
		}
		total -= c.size
		if left, err := segments(c.dir); err == nil && len(left) == 0 {
			_ = os.RemoveAll(c.dir)
		}
	}
	return nil
}

func (s segment) remove() error {
	return errors.Join(ignoreMissing(os.Remove(s.path(recordsSuffix))), ignoreMissing(os.Remove(s.path(bodiesSuffix))))
}

func (s segment) asCandidate() candidate {
	c := candidate{segment: s}
	for _, suffix := range []string{bodiesSuffix, recordsSuffix} {
		if info, err := os.Stat(s.path(suffix)); err == nil {
			c.size, c.modified = c.size+info.Size(), info.ModTime()
		}
	}
	return c
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
