package witness

import (
	"fmt"
	"time"

	"github.com/chromedp/cdproto"
	"github.com/go-json-experiment/json"

	"onlooker/internal/evidence"
)

// handler decodes and handles one kind of event. reach is what is lost if it cannot be decoded.
type handler struct {
	reach  []evidence.Reach
	handle func(o *Observer, t *watched, params []byte) error
}

// on makes a handler. Each event's type has only the fields that we use, so that a change in any
// other cannot cost us the event.
func on[E any](handle func(*Observer, *watched, *E), reach ...evidence.Reach) handler {
	return handler{reach, func(o *Observer, t *watched, params []byte) error {
		var event E
		if err := json.Unmarshal(params, &event, lenient); err != nil {
			return err
		}
		handle(o, t, &event)
		return nil
	}}
}

var handlers = map[cdproto.MethodType]handler{
	"Target.attachedToTarget":            on((*Observer).attached, evidence.Everything()...),
	"Target.detachedFromTarget":          on((*Observer).detached, evidence.ReachPages),
	"Inspector.targetCrashed":            on((*Observer).crashed, evidence.ReachPages),
	"Inspector.targetReloadedAfterCrash": on((*Observer).restarted),

	"Network.requestWillBeSent":                  on((*Observer).requestSent, evidence.ReachRequests),
	"Network.requestServedFromCache":             on((*Observer).servedFromCache, evidence.ReachRequests),
	"Network.responseReceived":                   on((*Observer).responseReceived, evidence.ReachRequests),
	"Network.loadingFinished":                    on((*Observer).loadingFinished, evidence.ReachRequests),
	"Network.loadingFailed":                      on((*Observer).loadingFailed, evidence.ReachRequests),
	"Network.webSocketCreated":                   on((*Observer).socketCreated, evidence.ReachMessages),
	"Network.webSocketHandshakeResponseReceived": on((*Observer).socketAnswered, evidence.ReachMessages),
	"Network.webSocketFrameSent":                 on((*Observer).socketSent, evidence.ReachMessages),
	"Network.webSocketFrameReceived":             on((*Observer).socketReceived, evidence.ReachMessages),
	"Network.webSocketFrameError":                on((*Observer).socketFailed, evidence.ReachMessages),
	"Network.webSocketClosed":                    on((*Observer).socketClosed, evidence.ReachMessages),
	"Network.eventSourceMessageReceived":         on((*Observer).eventReceived, evidence.ReachMessages),

	"Runtime.executionContextCreated":   on((*Observer).worldCreated, evidence.InBrowser()...),
	"Runtime.executionContextDestroyed": on((*Observer).worldDestroyed),
	"Runtime.executionContextsCleared":  on((*Observer).worldsCleared),
	"Runtime.consoleAPICalled":          on((*Observer).consoleCalled, evidence.ReachConsole),
	"Runtime.exceptionThrown":           on((*Observer).exceptionThrown, evidence.ReachConsole),
	"Runtime.exceptionRevoked":          on((*Observer).exceptionRevoked),
	"Runtime.bindingCalled":             on((*Observer).scriptReported, evidence.ReachPages, evidence.ReachActions),
	"Log.entryAdded":                    on((*Observer).logged, evidence.ReachConsole),

	"Page.frameRequestedNavigation": on((*Observer).navigationRequested, evidence.ReachActions),
	"Page.frameStartedNavigating":   on((*Observer).navigationStarted, evidence.ReachActions),
	"Page.frameNavigated":           on((*Observer).navigated, evidence.ReachPages),
	"Page.navigatedWithinDocument":  on((*Observer).navigatedWithin, evidence.ReachPages),
	"Page.javascriptDialogOpening":  on((*Observer).dialogOpened, evidence.ReachActions),
	"Page.javascriptDialogClosed":   on((*Observer).dialogClosed, evidence.ReachActions),
	"Page.downloadWillBegin":        on((*Observer).downloadBegun, evidence.ReachActions),
	"Page.downloadProgress":         on((*Observer).downloadProgressed, evidence.ReachActions),

	"Browser.downloadWillBegin": on((*Observer).downloadBegun, evidence.ReachActions),
	"Browser.downloadProgress":  on((*Observer).downloadProgressed, evidence.ReachActions),
}

// handle takes one event from the browser. A nil message is one that could not be parsed.
func (o *Observer) handle(message *cdproto.Message) {
	if message == nil {
		o.recordGap(evidence.Gap{
			Reason: "the browser sent a message that could not be read",
			Reach:  o.blindTo(),
			Since:  time.Now(),
		})
		return
	}
	h, wanted := handlers[message.Method]
	if !wanted {
		return
	}
	o.locked(func() {
		t := o.sessions[message.SessionID]
		domain := message.Method.Domain()
		if t == nil && domain != "Target" && domain != "Browser" {
			return
		}
		if err := h.handle(o, t, message.Params); err != nil && h.reach != nil {
			o.recordGap(evidence.Gap{
				Key:    "unread " + string(message.Method),
				Reason: fmt.Sprintf("the browser's %s event could not be read", message.Method),
				Reach:  h.reach,
				Since:  time.Now(),
				// A target that was never attached stays unseen, so that gap stays open.
				Open: message.Method == "Target.attachedToTarget",
			})
		}
	})
}
