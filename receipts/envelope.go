package receipts

import (
	"context"
	"encoding/json"
	"slices"

	strictjson "github.com/go-json-experiment/json"
	"github.com/secure-systems-lab/go-securesystemslib/dsse"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// sign puts a statement in a DSSE envelope, and returns the receipt's file.
func sign(s statement, key *Key) ([]byte, error) {
	payload, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	signer, err := dsse.NewEnvelopeSigner(signer{key})
	if err != nil {
		return nil, err
	}
	envelope, err := signer.SignPayload(context.Background(), payloadType, payload)
	if err != nil {
		return nil, err
	}
	file, err := json.Marshal(envelope)
	return append(file, '\n'), err
}

// open returns the bytes that were signed, and who signed them.
func open(data []byte, trust []string) (payload []byte, signer string, err error) {
	if len(data) > MaxSize {
		return nil, "", unsound(Malformed, "it is larger than the limit of 1 GiB")
	}
	if len(data) > 0 && data[0] >= 0xef { // a shell or an editor may have put a byte-order mark on it
		data, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	var envelope dsse.Envelope
	err = strictjson.Unmarshal(data, &envelope)
	if err != nil || envelope.PayloadType != payloadType || len(envelope.Signatures) == 0 {
		return nil, "", unsound(Malformed, "it is not a whole DSSE envelope with an in-toto payload and a signature")
	}
	signer = envelope.Signatures[0].KeyID
	public, err := publicKey(signer)
	if err != nil {
		return nil, "", unsound(Malformed, "%v", err)
	}
	envelope.Signatures = envelope.Signatures[:1]
	checker, err := dsse.NewEnvelopeVerifier(verifier(public))
	if err == nil {
		_, payload, err = checker.VerifyAndDecode(context.Background(), &envelope)
	}
	if err != nil {
		return nil, "", unsound(Tampered, "its signature does not match its content")
	}
	if len(trust) > 0 && !slices.Contains(trust, signer) {
		return nil, "", unsound(Untrusted, "it was signed by %s, which is not among the trusted keys", signer)
	}
	return payload, signer, nil
}
