// Package measure lets a benchmark show whether code that exists only for speed pays for itself.
package measure

import (
	"runtime"
	"syscall"
	"testing"
	"time"
)

// Gain runs the same work with and without an optimisation, and reports how many times as long it takes
// without. The two take turns within one run, so the ratio of CPU time holds even on a busy machine.
// The ratio of elapsed time matters only for work that is spread over cores.
func Gain(b *testing.B, with, without func()) {
	const turns = 4
	calls := b.N/turns + 1
	var cpu, elapsed [2]time.Duration
	for range turns {
		for i, work := range []func(){with, without} {
			runtime.GC() // so that neither pays for the other's garbage
			cpuBefore, began := cpuTime(b), time.Now()
			for range calls {
				work()
			}
			cpu[i] += cpuTime(b) - cpuBefore
			elapsed[i] += time.Since(began)
		}
	}
	b.ReportMetric(0, "ns/op") // it would be the sum of both, and zero hides it
	b.ReportMetric(float64(cpu[0])/float64(turns*calls), "cpu-ns/op")
	b.ReportMetric(float64(cpu[1])/float64(cpu[0]), "cpu-gain")
	b.ReportMetric(float64(elapsed[1])/float64(elapsed[0]), "elapsed-gain")
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
