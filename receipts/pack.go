package receipts

import (
	"archive/tar"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"onlooker/internal/evidence"
)

// window is long enough for one page's state to be compressed against the ones before it.
const window = 8 << 20

var errTooLarge = errors.New("it is larger than the limit of 1 GiB, unpacked")

// pack compresses the journal's lines, and a tar archive of the bodies.
func pack(lines []byte, bodies evidence.BodyMap) (packedLines, packedBodies []byte, err error) {
	var archive bytes.Buffer
	files := tar.NewWriter(&archive)
	for _, digest := range slices.Sorted(maps.Keys(bodies)) {
		if err := files.WriteHeader(&tar.Header{Name: digest, Size: int64(len(bodies[digest])), Mode: 0o600}); err != nil {
			return nil, nil, err
		}
		if _, err := files.Write(bodies[digest]); err != nil {
			return nil, nil, err
		}
	}
	if err := files.Close(); err != nil {
		return nil, nil, err
	} else if len(lines)+archive.Len() > MaxSize {
		return nil, nil, fmt.Errorf("no receipt can be made: %w; split the work into shorter sessions", errTooLarge)
	}
	encoder, err := zstd.NewWriter(nil, zstd.WithWindowSize(window), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return nil, nil, err
	}
	return encoder.EncodeAll(lines, nil), encoder.EncodeAll(archive.Bytes(), nil), encoder.Close()
}

// budget is how many more bytes may be unpacked.
type budget int64

// reserve takes a zstd frame's unpacked size out of the budget, and returns a function that unpacks it.
// Measuring first means that a small file which unpacks to a huge one is refused before it fills the memory.
func (b *budget) reserve(packed []byte) (unpack func() ([]byte, error), err error) {
	size, err := unpackedSize(packed, int64(*b))
	if err != nil {
		return nil, err
	} else if size > uint64(*b) {
		return nil, errTooLarge
	}
	*b -= budget(size)
	return func() ([]byte, error) {
		decoder, err := newDecoder(nil)
		if err != nil {
			return nil, err
		}
		defer decoder.Close()
		return decoder.DecodeAll(packed, make([]byte, 0, size))
	}, nil
}

func newDecoder(r io.Reader) (*zstd.Decoder, error) {
	return zstd.NewReader(r,
		zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(16*window), zstd.WithDecodeAllCapLimit(true))
}

// unpackedSize returns the size that a frame declares. If it declares none, the frame is decoded and
// its bytes are counted, up to one more than the limit.
func unpackedSize(packed []byte, limit int64) (uint64, error) {
	var header zstd.Header
	if err := header.Decode(packed); err != nil || header.HasFCS {
		return header.FrameContentSize, err
	}
	// MultiReader hides that the bytes are in memory, or the library would decode them all at once.
	decoder, err := newDecoder(io.MultiReader(bytes.NewReader(packed)))
	if err != nil {
		return 0, err
	}
	defer decoder.Close()
	counted, err := io.Copy(io.Discard, io.LimitReader(decoder, limit+1))
	return uint64(counted), err
}

// unpackBodies returns the archive's files, each of which must be named by its digest.
func unpackBodies(archive []byte) (evidence.BodyMap, error) {
	bodies := evidence.BodyMap{}
	rest := bytes.NewReader(archive)
	for files := tar.NewReader(rest); ; {
		file, err := files.Next()
		switch {
		case errors.Is(err, io.EOF):
			return bodies, nil
		case err != nil:
			return nil, err
		case file.Size > int64(rest.Len()) || file.Typeflag != tar.TypeReg:
			return nil, fmt.Errorf("%.64q is not a body", file.Name)
		}
		// The tar reader has stopped at the file's first byte, so the body is sliced out without a copy.
		start := len(archive) - rest.Len()
		data := archive[start:][:file.Size:file.Size]
		if evidence.Digest(data) != file.Name {
			return nil, fmt.Errorf("the body %.64q does not match its digest", file.Name)
		}
		bodies[file.Name] = data
	}
}

// unpack decompresses a receipt's records and bodies side by side, and tests their hashes.
func unpack(p predicate) (stretch evidence.Stretch, bodies evidence.BodyMap, err error) {
	left := budget(MaxSize)
	unpackLines, badLines := left.reserve(p.Records.Lines)
	unpackArchive, badArchive := left.reserve(p.Bodies)
	var badRecord, badBody error
	if badLines == nil && badArchive == nil {
		var wg sync.WaitGroup
		wg.Go(func() {
			var archive []byte
			archive, badArchive = unpackArchive()
			if badArchive == nil {
				bodies, badBody = unpackBodies(archive)
			}
		})
		var lines []byte
		lines, badLines = unpackLines()
		if badLines == nil {
			stretch, badRecord = evidence.NewStretch(p.Records.After, lines)
		}
		wg.Wait()
	}
	badPacking, badHash := cmp.Or(badLines, badArchive), cmp.Or(badRecord, badBody)
	switch {
	case errors.Is(badPacking, errTooLarge):
		return stretch, nil, unsound(Malformed, "%v", badPacking)
	case badPacking != nil:
		return stretch, nil, unsound(Malformed, "its records or bodies cannot be unpacked: %v", badPacking)
	case badHash != nil:
		return stretch, nil, unsound(Tampered, "%v", badHash)
	}
	return stretch, bodies, nil
}
