package main

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

// signalBase plus a signal's number is the status that a shell gives a command that it ended.
const signalBase = 128

// signals are those that would end us, and are meant for the agent while it runs.
type signals chan os.Signal

func catchSignals() signals {
	s := make(signals, 8)
	signal.Notify(s, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	return s
}

func (s signals) stop() { signal.Stop(s) }

// await does some work, and reports false if Ctrl-C cuts the wait short. A signal in the first second is
// ignored: it is probably a repeat of the one that ended the agent.
func (s signals) await(work func()) bool {
	began, done := time.Now(), make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	for {
		select {
		case <-done:
			return true
		case received := <-s:
			if received == syscall.SIGINT && time.Since(began) > time.Second {
				return false
			}
		}
	}
}
