package receipts

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"onlooker/internal/evidence"
)

// A bundle is a zip file: the receipt, unchanged, and every body that its records name, by digest.
const (
	zipMagic      = "PK\x03\x04"
	bundleReceipt = "receipt.json"
	bundleBodies  = "bodies/"
)

// digestsOf lists the bodies that the records refer to, in order.
func digestsOf(stretch Stretch) []string {
	digests := map[string]bool{}
	for i := range stretch.Records {
		if body := stretch.Records[i].Body(); body != nil && body.Size > 0 {
			digests[body.Digest] = true
		}
	}
	return slices.Sorted(maps.Keys(digests))
}

// WriteBundle writes a receipt together with all the bodies and screenshots of its session.
func WriteBundle(w io.Writer, receipt []byte, bodies Bodies) error {
	r, err := Check(receipt)
	if err != nil {
		return err
	}
	archive := zip.NewWriter(w)
	left := MaxSize
	add := func(name string, data []byte) error {
		left -= len(data)
		if left < 0 {
			return fmt.Errorf("no bundle can be made: %w", errTooLarge)
		}
		file, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: r.Facts.Ended})
		if err == nil {
			_, err = file.Write(data)
		}
		return err
	}
	if err := add(bundleReceipt, receipt); err != nil {
		return err
	}
	for _, digest := range digestsOf(r.Stretch) {
		data, ok := evidence.Layers{r.Bodies, bodies}.Body(digest)
		if !ok {
			return fmt.Errorf("the body %s is no longer in the history, so no whole bundle can be made; "+
				"the receipt alone still checks", digest)
		}
		if err := add(bundleBodies+digest, data); err != nil {
			return err
		}
	}
	return archive.Close()
}

func checkBundle(file io.ReaderAt, size int64, trust []string) (*Receipt, error) {
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return nil, unsound(Malformed, "the bundle is not a whole zip file: %v", err)
	}
	files, err := readAll(archive)
	switch {
	case errors.Is(err, errTooLarge):
		return nil, unsound(Malformed, "%v", err)
	case err != nil:
		return nil, unsound(Tampered, "the bundle cannot be read: %v", err)
	case files[bundleReceipt] == nil:
		return nil, unsound(Malformed, "the bundle has no %s", bundleReceipt)
	}
	signed, err := readContents(files[bundleReceipt], trust)
	if err != nil {
		return nil, err
	}
	delete(files, bundleReceipt)
	all := maps.Clone(signed.bodies)
	for _, digest := range digestsOf(signed.stretch) {
		data, present := files[bundleBodies+digest]
		if !present || evidence.Digest(data) != digest {
			return nil, unsound(Tampered, "the bundle's body %.64s is missing or changed", digest)
		}
		all[digest] = data
		delete(files, bundleBodies+digest)
	}
	if len(files) > 0 {
		extra := slices.Min(slices.Collect(maps.Keys(files)))
		return nil, unsound(Tampered, "the bundle holds %.80q, which the receipt does not name", extra)
	}
	// An earlier judge kept only the bodies that it read, and today's may have a use for the others.
	if signed.byEarlierJudge() {
		signed.bodies = all
	}
	r, err := signed.check()
	if err != nil {
		return nil, err
	}
	r.Bodies = all
	return r, nil
}

func readAll(archive *zip.Reader) (map[string][]byte, error) {
	left := uint64(MaxSize)
	for _, file := range archive.File {
		if file.UncompressedSize64 > left {
			return nil, errTooLarge
		}
		left -= file.UncompressedSize64
	}
	files := map[string][]byte{}
	for _, file := range archive.File {
		if strings.HasSuffix(file.Name, "/") {
			continue
		} else if _, repeated := files[file.Name]; repeated {
			return nil, fmt.Errorf("%.80q is in it twice", file.Name)
		}
		content, err := file.Open()
		if err != nil {
			return nil, err
		}
		// The zip reader refuses more than the size that was counted above.
		data, err := io.ReadAll(content)
		if err := errors.Join(err, content.Close()); err != nil {
			return nil, fmt.Errorf("%.80q: %w", file.Name, err)
		}
		files[file.Name] = data
	}
	return files, nil
}
