package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
)

// Client calls the host behind one socket.
type Client struct{ http *http.Client }

// NewClient returns a client. It connects anew for each call.
func NewClient(socket string) *Client {
	return &Client{http: &http.Client{Transport: &http.Transport{DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}}}}
}

// Hooks hear the values that come before a call's result. Either may be nil.
type Hooks[Progress, Started any] struct {
	Progress func(Progress)
	Started  func(Started)
}

// Do makes a call and decodes its result.
func Do[P, S any](ctx context.Context, c *Client, operation string, body io.Reader, hooks Hooks[P, S], result any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://onlooker/v1/"+operation, body)
	if err != nil {
		return err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return fmt.Errorf("the daemon did not answer: %w", errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the daemon does not know %q; it is an older version, so stop it and start it again", operation)
	}
	for events := json.NewDecoder(response.Body); ; {
		var e event
		switch err := events.Decode(&e); {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			return errors.New("the daemon stopped before it answered; start it again, and the session can still be finished")
		case e.Error != "":
			return remoteError{e.Error, errorKinds[e.Kind]}
		case e.Result != nil:
			return json.Unmarshal(e.Result, result)
		default:
			if err := errors.Join(deliver(e.Started, hooks.Started), deliver(e.Progress, hooks.Progress)); err != nil {
				return err
			}
		}
	}
}

func deliver[T any](text json.RawMessage, hook func(T)) error {
	if text == nil || hook == nil {
		return nil
	}
	var value T
	if err := json.Unmarshal(text, &value); err != nil {
		return err
	}
	hook(value)
	return nil
}
