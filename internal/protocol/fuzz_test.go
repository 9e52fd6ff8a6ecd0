package protocol

import (
	"bytes"
	"encoding/base64"
	"testing"
)

func FuzzAFrameHoldsItsPieces(f *testing.F) {
	for _, seed := range []string{`42/admin,7["remove"]`, "{\"a\":1}\x1e2probe\x1e", "{}\n[1]\n", `a["{}"]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		for _, piece := range Unwrap(frame) {
			if !bytes.Contains(frame, piece) {
				t.Errorf("%q is not in the frame", piece)
			}
			MessagesInList(parse(piece))
		}
	})
}

func FuzzTheChosenOperationMeansTheSameAlone(f *testing.F) {
	f.Add(`query A { a(x: "é") } mutation B { ...F b: c } fragment F on M { c ...F }`, "B")
	f.Add("# note\r\n{ a } mutation B { b }", "")
	f.Fuzz(func(t *testing.T, query, name string) {
		chosen := ParseGraphQL(map[string]any{"query": query, "operationName": name})
		if chosen == nil {
			return
		}
		if alone := ParseGraphQL(chosen.Request); alone == nil || alone.Mutates != chosen.Mutates {
			t.Errorf("%+v became %+v", chosen, alone)
		}
	})
}

func FuzzAnyCallAndAnswer(f *testing.F) {
	f.Add([]byte(`[{"id":1,"method":"a"},{"query":"{a}"}]`), []byte(`[{"id":1,"error":{"code":-32600}},{"data":{"a":1}}]`))
	f.Add([]byte(`{"requests":[{"method":"put","url":"/a"}]}`), []byte("{\"json\":[[{}]]}\n1:E{}\nHTTP/1.1 400"))
	f.Fuzz(func(t *testing.T, sent, received []byte) {
		calls := Calls(parse(sent))
		answers, _ := parse(received).([]any)
		for i, call := range calls {
			answer, found := AnswerTo(call, i, len(calls), answers)
			if !found && IsRefusal(call, answer) {
				t.Errorf("call %d was refused by no answer", i)
			}
			Payloads(call, answer)
		}
		for _, answer := range StreamedAnswers(received) {
			InnerStatuses(answer)
			AsksForFullQuery(answer)
		}
		CarriedRequests(sent)
		FaultIn(received)
	})
}

func FuzzGRPCStatusIsTheSameAsText(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x00\x00\x80\x00\x00\x00\x0dgrpc-status:7"))
	f.Fuzz(func(t *testing.T, body []byte) {
		binary := GRPCStatus(body, "application/grpc-web")
		text := GRPCStatus(base64.StdEncoding.AppendEncode(nil, body), "application/grpc-web-text")
		if binary != text {
			t.Errorf("the status is %q, but %q as text", binary, text)
		}
	})
}
