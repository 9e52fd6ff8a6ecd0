package webtext

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
)

// ParseEvents follows the HTML standard's rules for an event stream.
func ParseEvents(r io.Reader, emit func(event string, data []byte)) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, MaxSize)
	afterReturn, searched := false, 0
	lines.Split(func(data []byte, _ bool) (int, []byte, error) {
		skip := 0
		if afterReturn && len(data) > 0 && data[0] == '\n' {
			skip = 1
		}
		from := max(skip, searched) // a long line is searched once, not again for each piece
		end := bytes.IndexAny(data[from:], "\r\n")
		if end < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		afterReturn, searched = data[from+end] == '\r', 0
		return from + end + 1, data[skip : from+end], nil
	})
	var event string
	var data []byte
	for first := true; lines.Scan(); first = false {
		line := lines.Bytes()
		if first {
			line = bytes.TrimPrefix(line, []byte("\ufeff"))
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch {
		case len(line) == 0:
			if data != nil {
				emit(cmp.Or(event, "message"), data[:len(data)-1])
			}
			event, data = "", nil
		case string(field) == "event":
			event = string(value)
		case string(field) == "data" && len(data) <= MaxSize+1:
			data = append(append(data, value...), '\n')
		}
	}
	return lines.Err()
}
