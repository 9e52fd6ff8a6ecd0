// Package daemon runs sessions: it joins a proxy, a browser and a journal, sends reads, and issues receipts.
//
// # Where to start
//
// A [Home] is where onlooker keeps its files, and [FindHome] returns the user's. A [Host] runs the sessions
// of a home: [Start] makes the daemon, and [Embed] a host inside your own process. A [Client] controls either,
// and comes from [Dial] or [Host.Client].
//
// Most callers need two calls. [Client.Run] opens a session with a fresh browser, and says where the agent finds
// it. [Run.Finish] returns the verdict and writes the receipt. [Client.Start] and [Client.Finish] do the same on
// the daemon's own browser and proxy, as the example shows. Stored sessions need no host: see [Home.Sessions]
// and [Home.Recording].
//
// # Words
//
// A station is one browser, one proxy listener and one journal. A session is a stretch of that journal, judged
// by one policy. A read is one GET that onlooker itself sends. A reading is the chain of reads, through redirects
// and pages, of one source. A readback is the check that judges a reading.
//
// # Inside
//
// A Host (host.go) owns stations (station.go), and a station holds at most one open session (session.go).
// Nothing points back up. To follow a session, see opening.go, guard.go, gather.go and verdict.go, in that order.
// The packages under internal each do one job for these, and none imports this package.
package daemon
