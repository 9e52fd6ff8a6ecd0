package daemon

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"onlooker/daemon/internal/config"
)

// Dashboard makes the handler of a host's dashboard, and the query that a person needs to open it.
type Dashboard func(*Host) (handler http.Handler, query string)

type uiServer struct {
	url   string
	close func()
}

// ServeDashboard serves a dashboard for as long as the host lives, and returns its address.
func (h *Host) ServeDashboard(dashboard Dashboard) (string, error) {
	return h.serveUI(config.AnyPort, dashboard)
}

func (h *Host) serveUI(address string, dashboard Dashboard) (string, error) {
	listener, release, err := h.listenPrivately("ui.listen", address)
	if err != nil {
		return "", err
	}
	handler, query := dashboard(h)
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
		BaseContext: func(net.Listener) context.Context { return h.ctx }}
	go func() { _ = server.Serve(listener) }()
	ui := &uiServer{url: "http://" + listener.Addr().String() + "/?" + query, close: func() {
		// A moment for an open page to be told the verdict.
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_, _ = server.Shutdown(ctx), server.Close()
		release()
	}}
	h.ui.Store(ui)
	return ui.url, nil
}
