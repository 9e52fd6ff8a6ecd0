package daemon

import (
	"onlooker/internal/evidence"
)

// applyFault marks the request for the proxy, if it is the first that the session's fault is meant for.
func (s *session) applyFault(request *evidence.Request, body func() *evidence.Body) {
	fault := s.fault.Load()
	if fault == nil || evidence.IsSafe(request.Method) {
		return
	}
	v := s.sender.ViewAfterBaselines()
	history, err := v.Refresh()
	if err != nil {
		return // the result then says that the fault never fired
	}
	if s.guarding.IsTarget(*fault, request, body, history, v.Bodies) && s.fault.CompareAndSwap(fault, nil) {
		request.Fault = fault.Kind
	}
}
