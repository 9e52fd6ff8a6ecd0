package browser

import (
	"context"
	"errors"
	"net"
	"syscall"
	"time"

	"onlooker/internal/evidence"
	"onlooker/witness"
)

// Attachment is someone else's browser, which is neither started, restarted nor closed.
type Attachment struct {
	Remote *witness.Remote
	// Scope is nil if every tab is recorded.
	Scope *witness.Scope
	// MayQuit means that its owner may end the watch by quitting it. That is then no gap.
	MayQuit bool
}

var errLost = errors.New("the connection to the browser was lost, and a new one might lead to another browser")

// Attach observes someone else's browser. The Keeper then owns the connection, even if this fails.
func (k *Keeper) Attach(ctx context.Context, a Attachment) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.attached = &a
	options := k.observeOptions()
	options.Scope = a.Scope
	return k.keep(a.Remote.Observe(ctx, options))
}

// noteLoss records a gap if someone else's browser may have outlived our connection to it. The caller holds k.mu.
func (k *Keeper) noteLoss(observer *witness.Observer) {
	hasQuit := k.attached.MayQuit && stopsListening(k.attached.Remote.LocalAddress())
	if !hasQuit {
		k.Recorder.Gap(evidence.Gap{Open: true, Reach: evidence.Everything(), Since: observer.LastHeard(),
			Reason: "the connection to the browser was lost, and the browser may have gone on"})
	}
}

// stopsListening reports whether an address refuses connections within exitGrace.
func stopsListening(address string) bool {
	const interval = 100 * time.Millisecond
	for began := time.Now(); address != "" && time.Since(began) < exitGrace; time.Sleep(interval) {
		conn, err := net.DialTimeout("tcp", address, exitGrace)
		if err == nil {
			_ = conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			return true
		}
	}
	return false
}
