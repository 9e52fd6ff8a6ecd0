package receipts

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	strictjson "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/secure-systems-lab/go-securesystemslib/dsse"
)

// Anyone can add signatures to an envelope, so the work that they cause is bounded.
const (
	mostSignatures = 1000
	// mostTries is lower because each try hashes the whole payload.
	mostTries = 64
)

var errTooManySignatures = fmt.Errorf("it has more than %d signatures; remove those that you do not need", mostSignatures)

// signatures are an envelope's. They may be of any kind of key, and come in any order.
type signatures []dsse.Signature

// UnmarshalJSONFrom stops at the limit, before a long list has filled the memory.
func (s *signatures) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	opening, err := decoder.ReadToken()
	if err != nil || opening.Kind() != '[' {
		return errors.Join(err, errors.New("the signatures are not a list"))
	}
	for decoder.PeekKind() != ']' {
		if len(*s) == mostSignatures {
			return errTooManySignatures
		}
		var next dsse.Signature
		if err := strictjson.UnmarshalDecode(decoder, &next); err != nil {
			return err
		}
		*s = append(*s, next)
	}
	_, err = decoder.ReadToken()
	return err
}

// signerOf returns the ID of a key whose signature of the message it has verified: a trusted key, if any are given.
func (s signatures) signerOf(message []byte, trust []string) (string, error) {
	tries := 0
	for key, signature := range s.candidates(trust) {
		tries++
		if tries > mostTries {
			return "", unsound(Tampered, "none of the %d signatures that were tried matches its content, "+
				"and no more are tried; remove those that you do not need", mostTries)
		}
		if !ed25519.Verify(key, message, signature) {
			continue
		}
		if len(trust) > 0 && !slices.Contains(trust, keyID(key)) {
			return "", unsound(Untrusted, "it was signed by %s, which is not among the trusted keys", keyID(key))
		}
		return keyID(key), nil
	}
	if !slices.ContainsFunc(s, namesKey) {
		return "", unsound(Malformed, "no signature's keyid is a key's ID, which is %q and 64 hex digits", keyPrefix)
	}
	return "", unsound(Tampered, "its signature does not match its content")
}

func namesKey(signature dsse.Signature) bool {
	_, err := publicKey(signature.KeyID)
	return err == nil
}

// candidates pairs each Ed25519 signature with the keys that may have made it. The trusted keys come first,
// so that a valid signature by another key is reached only when none of theirs holds.
func (s signatures) candidates(trust []string) iter.Seq2[ed25519.PublicKey, []byte] {
	type candidate struct {
		keyIDs    []string
		signature []byte
	}
	var trusted, unnamed, others []candidate
	for _, each := range s {
		signature, err := decodeBase64(each.Sig)
		switch {
		case err != nil || len(signature) != ed25519.SignatureSize: // another kind of key made it
		case slices.Contains(trust, each.KeyID):
			trusted = append(trusted, candidate{[]string{each.KeyID}, signature})
		case strings.HasPrefix(each.KeyID, keyPrefix):
			others = append(others, candidate{[]string{each.KeyID}, signature})
		default: // in DSSE a keyid is only a hint, which another tool may leave out or spell in its own way
			unnamed = append(unnamed, candidate{trust, signature})
		}
	}
	return func(yield func(ed25519.PublicKey, []byte) bool) {
		for _, c := range slices.Concat(trusted, unnamed, others) {
			for _, id := range c.keyIDs {
				key, err := publicKey(id)
				if err == nil && !yield(key, c.signature) {
					return
				}
			}
		}
	}
}
