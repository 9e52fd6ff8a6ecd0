package daemon

import (
	"onlooker/policy"
	"onlooker/receipts"
)

// Reviewed is a session whose Verdict is the one that its receipt gives today.
type Reviewed struct {
	SessionInfo
	Superseded *receipts.Superseded `json:"superseded,omitempty"`
}

// Review checks the receipt of a session that an earlier judge finished. Any other session stays as it is listed.
func (h Home) Review(info SessionInfo) Reviewed {
	receipt := h.EarlierReceipt(info)
	if receipt == nil {
		return Reviewed{SessionInfo: info}
	}
	info.Verdict = receipt.Result.Verdict
	return Reviewed{info, receipt.Superseded}
}

// EarlierReceipt returns the checked receipt of a session that an earlier judge finished.
// It is nil for any other session, and if the receipt has been lost.
func (h Home) EarlierReceipt(info SessionInfo) *receipts.Receipt {
	if info.Judge == 0 || info.Judge >= policy.JudgeVersion {
		return nil
	}
	_, receipt, _ := h.receiptOf(info)
	return receipt
}
