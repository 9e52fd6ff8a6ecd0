package daemon

import "time"

// SetLeaseTerm changes the term of leases that are taken or renewed from now on.
func (h *Host) SetLeaseTerm(term time.Duration) { h.leaseTerm.Store(int64(term)) }
