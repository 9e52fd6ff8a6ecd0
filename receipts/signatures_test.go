package receipts

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"testing"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"
)

func TestSeveralSignatures(t *testing.T) {
	key, otherKey := newKey(t), newKey(t)
	file, _, _ := issue(t, session(1), key)
	var envelope dsse.Envelope
	if err := json.Unmarshal(file, &envelope); err != nil {
		t.Fatal(err)
	}
	encode := base64.StdEncoding.EncodeToString
	message := dsse.PAE(payloadType, must[[]byte](t)(envelope.DecodeB64Payload()))
	type list = []dsse.Signature
	var (
		us, them = key.ID(), otherKey.ID()
		ours     = envelope.Signatures[0]
		theirs   = dsse.Signature{KeyID: them, Sig: encode(must[[]byte](t)(signer{otherKey}.Sign(t.Context(), message)))}
		rsa      = dsse.Signature{KeyID: "SHA256:abc", Sig: encode(make([]byte, 256))}
		garbled  = dsse.Signature{Sig: "not base64"}
		invalid  = dsse.Signature{KeyID: them, Sig: encode(make([]byte, 64))}
		posing   = dsse.Signature{KeyID: us, Sig: theirs.Sig}
		unnamed  = dsse.Signature{Sig: ours.Sig}
	)
	after := func(n int, s dsse.Signature) list { return append(slices.Repeat(list{s}, n), ours) }
	for name, c := range map[string]struct {
		signatures list
		trust      []string
		signer     string
		fault      Fault
	}{
		"after foreign and invalid ones":      {signatures: list{rsa, garbled, {}, invalid, ours}, signer: us},
		"after a valid one":                   {signatures: list{theirs, ours}, signer: them},
		"trusted, after a valid one":          {list{theirs, ours}, []string{us}, us, ""},
		"trusted, after an invalid one":       {list{invalid, posing, ours}, []string{them, us}, us, ""},
		"trusted, with no keyid":              {list{theirs, unnamed}, []string{us}, us, ""},
		"trusted, after many invalid ones":    {after(mostSignatures-1, invalid), []string{us}, us, ""},
		"after many foreign ones":             {signatures: after(mostSignatures-1, rsa), signer: us},
		"a trusted ID on another's signature": {list{posing, theirs}, []string{us}, "", Untrusted},
		"an ID on another's signature":        {signatures: list{posing, theirs}, signer: them},
		"only invalid ones":                   {signatures: list{rsa, invalid, posing}, fault: Tampered},
		"only foreign ones":                   {signatures: list{rsa, unnamed}, fault: Malformed},
		"at the last try":                     {signatures: after(mostTries-1, invalid), signer: us},
		"past the last try":                   {signatures: after(mostTries, invalid), fault: Tampered},
		"too many":                            {signatures: after(mostSignatures, rsa), fault: Malformed},
	} {
		envelope.Signatures = c.signatures
		r, err := Check(must[[]byte](t)(json.Marshal(envelope)), c.trust...)
		if c.fault != "" {
			expectFault(t, name, err, c.fault)
		} else if err != nil || r.Signer != c.signer {
			t.Errorf("%s: got %v, %v; want it signed by %s", name, r, err, c.signer)
		}
	}
}
