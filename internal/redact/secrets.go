package redact

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"sync"
)

// maxSecrets bounds memory where tokens rotate. Past it the older half is forgotten, except passwords.
const maxSecrets = 8192

// A gram is four bytes in a row. A secret with a long anchor is indexed by the grams that start at the
// anchor's first five offsets. A scan can then look at only every fifth position of a text, and still meet
// one of them. A filter of one bit for each slot rules out most grams before the map is consulted.
// BenchmarkIndexingSecrets measures the gain over searching for each secret in turn.
const (
	gram       = 4
	stride     = 5
	filterBits = 20
)

type secret struct {
	value, tag string
	lasting    bool // it is never forgotten to make room
	// anchor is the longest run of letters and digits, which no escaping changes; at is its offset.
	anchor []byte
	at     int
}

func (s *secret) indexed() bool { return len(s.anchor) >= gram+stride-1 }

type entry struct {
	*secret
	offset int // of the gram in the anchor
}

// secretSet finds many secrets in one pass.
type secretSet struct {
	mu      sync.RWMutex
	ordered []*secret
	byValue map[string]*secret
	byGram  map[uint32][]entry
	filter  []uint64
	short   []*secret // too much punctuation to index; these are few, and searched for one by one
}

// slot hashes a gram to a bit of the filter.
func slot(g uint32) uint32 { return g * 0x9e3779b1 >> (32 - filterBits) }

func (set *secretSet) get(value string) *secret {
	set.mu.RLock()
	defer set.mu.RUnlock()
	return set.byValue[value]
}

// behind returns the secret that a tag stands for.
func (set *secretSet) behind(tag string) (string, bool) {
	set.mu.RLock()
	defer set.mu.RUnlock()
	for _, s := range set.ordered {
		if s.tag == tag {
			return s.value, true
		}
	}
	return "", false
}

func (set *secretSet) add(value, tag string, lasting bool) {
	s := &secret{value: value, tag: tag, lasting: lasting}
	for start, i := 0, 0; i <= len(value); i++ {
		if i == len(value) || !isLetter(value[i]) && !isDigit(value[i]) {
			if i-start > len(s.anchor) {
				s.anchor, s.at = []byte(value[start:i]), start
			}
			start = i + 1
		}
	}
	set.mu.Lock()
	defer set.mu.Unlock()
	switch {
	case set.byValue == nil:
		set.rebuild(nil)
	case set.byValue[value] != nil:
		set.rebuild(func(_ int, old *secret) bool { return old.value != value })
	case len(set.ordered) >= maxSecrets:
		set.rebuild(func(i int, old *secret) bool { return old.lasting || i >= maxSecrets/2 })
	}
	set.insert(s)
}

func (set *secretSet) remove(value string) {
	set.mu.Lock()
	defer set.mu.Unlock()
	if set.byValue[value] != nil {
		set.rebuild(func(_ int, s *secret) bool { return s.value != value })
	}
}

func (set *secretSet) rebuild(keep func(int, *secret) bool) {
	old := set.ordered
	set.ordered, set.short = nil, nil
	set.byValue, set.byGram, set.filter = map[string]*secret{}, map[uint32][]entry{}, make([]uint64, 1<<filterBits/64)
	for i, s := range old {
		if keep(i, s) {
			set.insert(s)
		}
	}
}

func (set *secretSet) insert(s *secret) {
	set.ordered, set.byValue[s.value] = append(set.ordered, s), s
	if !s.indexed() {
		set.short = append(set.short, s)
		return
	}
	for offset := range stride {
		g := binary.LittleEndian.Uint32(s.anchor[offset:])
		set.byGram[g] = append(set.byGram[g], entry{s, offset})
		set.filter[slot(g)/64] |= 1 << (slot(g) % 64)
	}
}

// edit replaces text[from:to].
type edit struct {
	from, to int
	with     string
}

// find returns an edit for every secret in text.
func (set *secretSet) find(text []byte) []edit {
	set.mu.RLock()
	defer set.mu.RUnlock()
	if len(set.ordered) == 0 {
		return nil
	}
	var edits []edit
	try := func(s *secret, anchor int) {
		if from, to, ok := s.matchAround(text, anchor); ok {
			edits = append(edits, edit{from, to, s.tag})
		}
	}
	filter := set.filter
	for i := 0; i+gram <= len(text); i += stride {
		g := binary.LittleEndian.Uint32(text[i:])
		if filter[slot(g)/64]&(1<<(slot(g)%64)) == 0 {
			continue
		}
		for _, e := range set.byGram[g] {
			if anchor := i - e.offset; anchor >= 0 && bytes.HasPrefix(text[anchor:], e.anchor) {
				try(e.secret, anchor)
			}
		}
	}
	for _, s := range set.short {
		for from := 0; from < len(text); from++ {
			i := bytes.Index(text[from:], s.anchor)
			if i < 0 {
				break
			}
			from += i
			try(s, from)
		}
	}
	return edits
}

// apply makes edits to a copy of text. Where two overlap, the earlier wins and then the longer; what
// is left of the other is still replaced.
func apply(text []byte, edits []edit) []byte {
	if len(edits) == 0 {
		return text
	}
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Or(a.from-b.from, b.to-a.to) })
	out := make([]byte, 0, len(text)+len(edits)*len(edits[0].with))
	done := 0
	for _, e := range edits {
		if e.to > done {
			out = append(append(out, text[done:max(e.from, done)]...), e.with...)
			done = e.to
		}
	}
	return append(out, text[done:]...)
}
