package journal

import (
	"os"
	"path/filepath"
	"testing"

	"onlooker/internal/evidence"
	"onlooker/internal/testkit/measure"
)

func BenchmarkWritingLargeBodiesDirectly(b *testing.B) {
	file, err := os.Create(filepath.Join(b.TempDir(), "bodies"))
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	body := evidence.NewBody(make([]byte, 1<<20), "")
	body.Seal()
	f := &appendFile{file: file}
	write := func(direct bool) {
		f.written = 0
		f.appendBody(body, direct)
		if err := f.flush(); err != nil {
			b.Fatal(err)
		}
	}
	measure.Gain(b, func() { write(true) }, func() { write(false) })
}

func BenchmarkReadingAhead(b *testing.B) {
	const fileSize, bodySize = 256 << 10, 1 << 10
	s := segment{b.TempDir(), 1}
	if err := os.WriteFile(s.path(bodiesSuffix), make([]byte, fileSize), 0o600); err != nil {
		b.Fatal(err)
	}
	r, body := NewReader(s.dir), make([]byte, bodySize)
	readAll := func(read func(segment, []byte, int64) int) {
		for offset := int64(0); offset < fileSize; offset += bodySize {
			read(s, body, offset)
		}
	}
	measure.Gain(b, func() { readAll(r.readBodies) }, func() { readAll(r.readBodiesFile) })
}
