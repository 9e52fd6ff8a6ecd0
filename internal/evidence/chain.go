package evidence

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"
)

// A stored record is one line of JSON whose last member is "hash": the SHA-256 of the previous
// record's hash, in hex, followed by every byte of the line before that member.
const (
	hashOpen   = `,"hash":"`
	hashClose  = "\"}\n"
	hashLength = 2 * sha256.Size
	hashSuffix = len(hashOpen) + hashLength + len(hashClose)
)

// Chain is a position in a hash chain: the number and hash of the last record. Its zero value is the
// position before a journal's first record.
type Chain struct {
	N    uint64 `json:"n"`
	Hash string `json:"hash"`
}

// next returns the hash of the record that follows, given its line up to the hash member.
func (c *Chain) next(content []byte) string {
	var previous [hashLength]byte
	var sum [sha256.Size]byte
	h := sha256.New()
	h.Write(append(previous[:0], c.Hash...))
	h.Write(content)
	return string(hex.AppendEncode(previous[:0], h.Sum(sum[:0])))
}

// Append numbers r, appends its line to dst and moves the chain on.
func (c *Chain) Append(dst []byte, r *Record) []byte {
	r.N, r.Kind = c.N+1, r.payloadKind()
	line := appendOpen(dst, r)
	c.N, c.Hash = r.N, c.next(line[len(dst):])
	return append(append(append(line, hashOpen...), c.Hash...), hashClose...)
}

// ErrBrokenChain means that a whole line is not the one that was written.
var ErrBrokenChain = errors.New("the hash chain is broken")

// Follow checks that line, with its newline, is the next in the chain, and moves the chain on.
func (c *Chain) Follow(line []byte) error {
	if content := len(line) - hashSuffix; content > 0 {
		if hash := c.next(line[:content]); string(line[content:]) == hashOpen+hash+hashClose {
			c.N, c.Hash = c.N+1, hash
			return nil
		}
	}
	return fmt.Errorf("%w at record %d", ErrBrokenChain, c.N+1)
}

// Decode follows the chain through lines and returns their records.
func (c *Chain) Decode(lines []byte) ([]Record, error) {
	first, split := c.N+1, splitLines(lines)
	records := make([]Record, len(split))

	// The hashes can only be checked in order. Parsing costs more, so other goroutines do it meanwhile,
	// a batch at a time. BenchmarkDecodingInParallel measures the gain.
	const batchSize = 4096
	faults := make([]error, len(split)/batchSize+1) // one for each batch
	var parsers sync.WaitGroup
	var taken atomic.Int64
	takeBatch := func() int { return int(taken.Add(1)) - 1 }
	for range min(runtime.GOMAXPROCS(0), len(faults)) {
		parsers.Go(func() {
			for batch := takeBatch(); batch < len(faults); batch = takeBatch() {
				from, to := batch*batchSize, min((batch+1)*batchSize, len(split))
				for i := from; i < to && faults[batch] == nil; i++ {
					faults[batch] = records[i].decode(split[i], first+uint64(i))
				}
			}
		})
	}
	var broken error
	for i := 0; i < len(split) && broken == nil; i++ {
		broken = c.Follow(split[i])
	}
	parsers.Wait()
	if err := cmp.Or(broken, cmp.Or(faults...)); err != nil {
		return nil, err
	}
	return records, nil
}

// splitLines stops after the first line that is too short to be a record. Otherwise a file full of
// newlines would make Decode allocate a Record for each.
func splitLines(lines []byte) [][]byte {
	var split [][]byte
	for line := range bytes.Lines(lines) {
		split = append(split, line)
		if len(line) <= hashSuffix {
			break
		}
	}
	return split
}

func (r *Record) decode(line []byte, n uint64) error {
	if err := json.Unmarshal(line, r); err != nil {
		return fmt.Errorf("record %d is malformed: %w", n, err)
	}
	if r.N != n || r.Kind == "" || r.Kind != r.payloadKind() {
		return fmt.Errorf("record %d is malformed: it says it is number %d, of kind %q", n, r.N, r.Kind)
	}
	return nil
}
