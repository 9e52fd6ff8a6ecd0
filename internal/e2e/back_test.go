package e2e

import "testing"

// Playwright's goBack waits for a load, and a page that comes out of the back-forward cache has none.
func TestGoingBackLoadsThePageAgain(t *testing.T) {
	t.Parallel()
	site := coverageServe(t, nil)
	tab := coverageConnect(t, coverageLaunch(t).URL).open(site.url + "/first")
	tab.visit(site.url + "/second").run("setTimeout(() => history.back())")
	tab.until("location.pathname == '/first' && document.readyState == 'complete'")
	coverageEqual(t, "whether it is the old document", any(false), tab.run("return 'old' in self"))
}
