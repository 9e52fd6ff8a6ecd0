package daemon

import (
	"log"
	"sync"
)

// warnings takes onlooker's own troubles to the log and to every call under way.
type warnings struct {
	logger *log.Logger // may be nil
	// kept are the warnings that status goes on showing. They are all added before the host serves.
	kept []string

	mu        sync.Mutex // see the lock order in host.go
	listeners map[*func(Progress)]bool
}

func (w *warnings) logf(format string, arguments ...any) {
	if w.logger != nil {
		w.logger.Printf(format, arguments...)
	}
}

// warn may be called with a journal locked, so it must not record anything.
func (w *warnings) warn(text string) {
	w.logf("WARNING: %s", text)
	w.mu.Lock()
	defer w.mu.Unlock()
	for report := range w.listeners {
		(*report)(Progress{Warning: text})
	}
}

// keep is warn for a trouble at startup, which status goes on showing.
func (w *warnings) keep(text string) {
	w.warn(text)
	w.kept = append(w.kept, text)
}

// listen passes warnings to a call until the returned function is called.
func (w *warnings) listen(report func(Progress)) (stop func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.listeners[&report] = true
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.listeners, &report)
	}
}
