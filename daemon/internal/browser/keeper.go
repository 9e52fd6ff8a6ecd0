package browser

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"onlooker/daemon/internal/recorder"
	"onlooker/internal/evidence"
	"onlooker/witness"
)

// exitGrace is how long a browser that has dropped its connection gets to turn out to be quitting.
const exitGrace = 3 * time.Second

// Keeper keeps one browser running and observed. Set its fields before the first call.
type Keeper struct {
	Launcher Launcher
	Options  Options
	Recorder *recorder.Recorder
	// ProxyAddress is empty if the browser is not behind a proxy of ours.
	ProxyAddress string
	// JournalDir takes a note of the browser's process, so that it can be ended after a crash.
	JournalDir string

	// mu is held while the browser is started, replaced or found to have gone. Records are written under it.
	mu        sync.Mutex
	browser   *witness.Browser
	unreserve func()
	closed    bool
	observer  atomic.Pointer[witness.Observer]

	guests    guests
	guestName string // tells a guest's keeper from the others; empty for the station's own
}

// Observer returns the observer of the browser in front, without waiting. It may be nil, or have lost its connection.
func (k *Keeper) Observer() *witness.Observer { return k.front().observer.Load() }

// Steer passes a person's input to the browser. It starts none.
func (k *Keeper) Steer(ctx context.Context, input witness.Input) error {
	k = k.front()
	k.mu.Lock()
	running := k.browser
	k.mu.Unlock()
	if running == nil {
		return witness.ErrNoPage
	}
	return running.Steer(ctx, input)
}

// Ensure returns the station's browser, starting one if there is none or the last has gone.
func (k *Keeper) Ensure(ctx context.Context) (*witness.Browser, *witness.Observer, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.closed {
		return nil, nil, errors.New("the session has ended")
	}
	if observer := k.observer.Load(); observer != nil {
		observer.Sync(ctx) // this notices a browser that has just been closed
		k.review()
	}
	if k.browser != nil {
		return k.browser, k.observer.Load(), nil
	}
	launched, err := k.Launcher.Launch(ctx, k.ProxyAddress, k.Options)
	if err != nil {
		return nil, nil, err
	}
	k.browser, k.unreserve = launched, k.Launcher.Upstream.Reserve(launched.Port)
	remains, _ := json.Marshal(launched.Remains)
	_ = os.WriteFile(remainsFile(k.JournalDir, k.guestName), remains, 0o600) // it only helps after a crash
	if k.Options.Identity != nil {
		err = k.signIn(ctx, *k.Options.Identity)
	}
	if err == nil {
		err = k.Observe(ctx, launched.URL)
	}
	if err != nil {
		k.drop()
		return nil, nil, err
	}
	return k.browser, k.observer.Load(), nil
}

func (k *Keeper) signIn(ctx context.Context, identity witness.Identity) error {
	for _, cookie := range identity.Cookies {
		k.Recorder.Redactor.LearnCookie(cookie.Name, cookie.Value, cookie.HTTPOnly)
	}
	for _, storage := range identity.Origins {
		for _, item := range storage.LocalStorage {
			k.Recorder.Redactor.LearnHidden(item.Name, item.Value)
		}
		k.Recorder.Keyring.NoteStorage(storage)
		k.Recorder.Keyring.Usage.NoteGiven(storage)
	}
	driver, err := witness.Drive(k.browser.URL)
	if err != nil {
		return err
	}
	defer driver.Close()
	return driver.SignIn(ctx, identity)
}

// Observe attaches the observer to a browser. It may be someone else's, which is then neither restarted nor closed.
func (k *Keeper) Observe(ctx context.Context, url string) error {
	observer, err := witness.Observe(ctx, url, witness.ObserveOptions{
		Sink: k.Recorder, Proxied: k.ProxyAddress != "", Screenshots: k.Launcher.Config().Screenshots,
	})
	if err != nil {
		return err
	}
	k.observer.Store(observer)
	go func() {
		<-observer.Done()
		k.mu.Lock()
		defer k.mu.Unlock()
		k.review()
	}()
	return nil
}

// review deals with an observer that has lost its connection. If the browser has gone there is
// nothing to miss; if it has not, the time until the observer is back is a gap.
func (k *Keeper) review() {
	observer := k.observer.Load()
	if observer == nil || observer.Connected() || k.browser == nil {
		return
	}
	<-observer.Done()
	gap := evidence.Gap{Reason: "the observer lost its connection to the browser",
		Reach: evidence.InBrowser(), Since: observer.LastHeard()}
	k.observer.Store(nil)
	grace := exitGrace
	if k.guestName != "" {
		grace = guestExitGrace
	}
	select {
	case <-k.browser.Exited():
		k.drop()
		return
	case <-time.After(grace):
	}
	if err := k.Observe(context.Background(), k.browser.URL); err != nil {
		k.drop()
	}
	k.Recorder.Gap(gap)
}

// Watching returns the observer if there is one that is connected, once any loss has been recorded.
func (k *Keeper) Watching(ctx context.Context) *witness.Observer {
	if observer := k.observer.Load(); observer != nil {
		observer.Sync(ctx)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.review()
	observer := k.observer.Load()
	if observer != nil && !observer.Connected() { // someone else's browser
		<-observer.Done()
		return nil
	}
	return observer
}

func (k *Keeper) drop() {
	observer := k.observer.Swap(nil)
	if k.browser != nil {
		k.browser.Close()
		k.unreserve()
		_ = os.Remove(remainsFile(k.JournalDir, k.guestName))
		k.browser = nil
	}
	if observer != nil {
		observer.Close()
	}
}

// Close ends the browser for good.
func (k *Keeper) Close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.closed = true
	k.drop()
}

// NoteIfOutlived records a gap if someone else's browser has outlived our connection to it.
func (k *Keeper) NoteIfOutlived(endpoint string) {
	observer := k.observer.Load()
	if observer.Connected() {
		return
	}
	<-observer.Done()
	if !stopsListening(endpoint) {
		k.Recorder.Gap(evidence.Gap{Open: true, Reach: evidence.Everything(), Since: observer.LastHeard(),
			Reason: "the connection to the browser was lost, and the browser may have gone on"})
	}
}

// stopsListening reports whether an endpoint refuses connections within exitGrace.
func stopsListening(endpoint string) bool {
	address, err := url.Parse(endpoint)
	if err != nil || address.Port() == "" {
		return false
	}
	const interval = 100 * time.Millisecond
	for began := time.Now(); time.Since(began) < exitGrace; time.Sleep(interval) {
		if conn, err := net.DialTimeout("tcp", address.Host, exitGrace); err == nil {
			_ = conn.Close()
		} else if errors.Is(err, syscall.ECONNREFUSED) {
			return true
		}
	}
	return false
}
