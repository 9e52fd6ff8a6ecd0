package main

import (
	"context"
	"fmt"
	"time"
)

// costs are microseconds of CPU for one exchange.
type costs struct{ onlooker, mitmproxy, martian, goproxy float64 }

var bodies = []struct{ kind, label string }{{"plain", ""}, {"json", ", as gzipped JSON with credentials"}}

func (b *bench) smallRequests(ctx context.Context) ([]row, error) {
	return b.compareCPU(ctx, 1<<10, 32, func(c costs, label string) row {
		return c.row("CPU for a 1 KiB HTTPS request, 32 at once"+label, "15 times less than mitmproxy, no more than martian",
			c.onlooker*15 <= c.mitmproxy && c.onlooker <= c.martian)
	})
}

func (b *bench) largeResponses(ctx context.Context) ([]row, error) {
	return b.compareCPU(ctx, 1<<20, 4, func(c costs, label string) row {
		return c.row("CPU for a 1 MiB response, 4 at once"+label, "3 times less than mitmproxy", c.onlooker*3 <= c.mitmproxy)
	})
}

func (c costs) row(work, target string, met bool) row {
	micro := func(cost float64) string { return thousands(int(cost+0.5)) + " µs" }
	return row{work: work, figure: micro(c.onlooker), target: target, met: met,
		peer:  fmt.Sprintf("mitmproxy %s, martian %s, goproxy %s", micro(c.mitmproxy), micro(c.martian), micro(c.goproxy)),
		ratio: fmt.Sprintf("mitmproxy takes %.1f times as much, martian %.2f", c.mitmproxy/c.onlooker, c.martian/c.onlooker)}
}

func (b *bench) compareCPU(ctx context.Context, size, workers int, describe func(costs, string) row) (rows []row, err error) {
	var proxies []*proxy
	for _, start := range []func(context.Context) (*proxy, error){
		func(ctx context.Context) (*proxy, error) { return b.startOnlooker(ctx, "2GiB") },
		b.startMitmproxy,
		func(ctx context.Context) (*proxy, error) { return b.startPeer(ctx, "martian") },
		func(ctx context.Context) (*proxy, error) { return b.startPeer(ctx, "goproxy") },
	} {
		p, err := start(ctx)
		if err != nil {
			return nil, err
		}
		defer p.close()
		proxies = append(proxies, p)
	}
	for _, body := range bodies {
		loads := make([]*load, len(proxies))
		for i, p := range proxies {
			loads[i], err = b.newLoad(p, workload{body.kind, size, workers})
			if err != nil {
				return rows, err
			}
			defer loads[i].close()
		}
		m, err := b.medians(len(proxies), func(i int) (float64, error) { return b.cpuPerExchange(ctx, proxies[i], loads[i]) })
		if err != nil {
			return rows, err
		}
		rows = append(rows, describe(costs{m[0], m[1], m[2], m[3]}, body.label))
	}
	return rows, nil
}

func (b *bench) cpuPerExchange(ctx context.Context, p *proxy, l *load) (float64, error) {
	const mostRequests = 100_000
	// Handshakes are not what is measured, and idle connections may have closed since the last round.
	if err := l.sendAll(ctx, 4*len(l.clients)); err != nil {
		return 0, err
	}
	before, err := p.settledCPU()
	if err != nil {
		return 0, err
	}
	sent, err := l.send(ctx, mostRequests, b.burst)
	if err != nil {
		return 0, err
	}
	after, err := p.settledCPU()
	return float64((after-before)/time.Microsecond) / float64(sent), err
}

// memory reads the daemon's high-water mark after a tenth of the requests, and after all that there was time for.
func (b *bench) memory(ctx context.Context) ([]row, error) {
	const flat = 1.25
	p, err := b.startOnlooker(ctx, "64MiB")
	if err != nil {
		return nil, err
	}
	defer p.close()
	l, err := b.newLoad(p, workload{"plain", 1 << 10, 32})
	if err != nil {
		return nil, err
	}
	defer l.close()
	first := b.scaled(100_000)
	if err := l.sendAll(ctx, first); err != nil {
		return nil, err
	}
	early, err := p.peakMiB()
	if err != nil {
		return nil, err
	}
	more, err := l.send(ctx, 9*first, b.soak)
	if err != nil {
		return nil, err
	}
	late, err := p.peakMiB()
	if err != nil {
		return nil, err
	}
	return []row{{work: "Peak memory over " + thousands(first) + " requests", figure: fmt.Sprintf("%.0f MiB", early),
		peer: fmt.Sprintf("%.0f MiB over %s", late, thousands(first+more)), ratio: fmt.Sprintf("%.2f", late/early),
		target: fmt.Sprintf("80 MiB, and flat (%.2f) up to %s", flat, thousands(10*first)),
		met:    late <= 80 && late <= flat*early && more == 9*first}}, nil
}
