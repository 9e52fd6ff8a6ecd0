package hunt

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
)

const (
	tenantName, tenant = "X-Workspace-Id", "5"
	csrfName, csrf     = "X-CSRF-Token", "b1946ac92492d2347c6235b4d2611184"
	clearedCookie      = "sid=; Max-Age=0; Path=/"
	loginForm          = `<h1>Sign in</h1><form method=post action=/login><input name=user>` +
		`<input type=password name=password><button>Sign in</button></form>`
)

// newSecret returns text that looks random, and is the same whenever the seed is played.
func (a *app) newSecret() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.secrets++
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Append(nil, a.plan.Seed, a.secrets)))
}

func (a *app) setSession(credential string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.session = credential
}

func (a *app) isValid(credential string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return credential != "" && credential == a.session
}

func (a *app) signIn(q request) answer {
	if q.method == http.MethodGet {
		return htmlAnswer(http.StatusOK, loginForm)
	}
	credential := a.newSecret()
	a.setSession(credential)
	if a.plan.has(bearerSignIn) {
		return jsonAnswer(http.StatusOK, object{"access_token": credential})
	}
	return redirect(http.StatusSeeOther, "/").with("Set-Cookie", "sid="+credential+"; Path=/; HttpOnly")
}

func (a *app) signOut() answer {
	a.setSession("")
	if a.plan.has(bearerSignIn) {
		return jsonAnswer(http.StatusOK, object{})
	}
	return redirect(http.StatusSeeOther, "/login").with("Set-Cookie", clearedCookie)
}

func (q request) credential() string {
	if cookie, err := q.Cookie("sid"); err == nil {
		return cookie.Value
	}
	return strings.TrimPrefix(q.Header.Get("Authorization"), "Bearer ")
}

func (a *app) admits(q request) bool {
	switch p := a.plan; {
	case !p.signsIn():
		return true
	case !a.isValid(q.credential()):
		return false
	case p.has(tenantHeader):
		return q.Header.Get(tenantName) == tenant
	case p.has(csrfToken) && !p.servesPages():
		return q.Header.Get(csrfName) == csrf
	}
	return true
}

// turnAway answers a visitor. A credential that has expired is always said to have: a token gets 401, and a
// cookie is cleared. Nobody outside could tell otherwise.
func (a *app) turnAway(q request, isCall bool) answer {
	hasExpired := q.credential() != "" && !a.isValid(q.credential())
	switch {
	case !hasExpired:
		return a.visitorAnswer(q, isCall)
	case a.plan.has(bearerSignIn):
		return jsonAnswer(http.StatusUnauthorized, object{"error": "invalid_token"})
	}
	return a.visitorAnswer(q, isCall).with("Set-Cookie", clearedCookie)
}

func (a *app) visitorAnswer(q request, isCall bool) answer {
	switch p := a.plan; {
	case p.has(visitor404):
		return q.notFound()
	case p.has(visitorRedirect), p.has(visitorLoginPage) && isCall:
		return redirect(http.StatusFound, "/login")
	case p.has(visitorLoginPage):
		return htmlAnswer(http.StatusOK, loginForm)
	case p.has(visitorEmptyList) && !isCall:
		return a.read(q, []order{})
	case p.has(visitorError):
		return q.refusal("not signed in", true)
	}
	return jsonAnswer(http.StatusUnauthorized, object{"error": "not signed in"})
}
