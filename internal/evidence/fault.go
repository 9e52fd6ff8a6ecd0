package evidence

// The kinds of fault that onlooker causes on purpose.
const (
	FaultLoseWrite  = "lose-write"  // answer success, and forward nothing
	FaultFailWrite  = "fail-write"  // answer 503, and forward nothing
	FaultLoseAnswer = "lose-answer" // forward, and keep the server's answer from the page
)

// DescribeFault says what a kind of fault did to a request.
func DescribeFault(kind string) string {
	switch kind {
	case FaultLoseWrite:
		return "onlooker made up a success, and the server never saw it"
	case FaultFailWrite:
		return "onlooker answered 503, and the server never saw it"
	}
	return "onlooker forwarded it, and kept the answer from the page"
}
