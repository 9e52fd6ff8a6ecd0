package hunt

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const pageSize = 3

type cachedCopy struct {
	answer
	made time.Time
}

// readThroughCache puts a CDN in front of the reads. It always says when it serves a copy, and how old that is.
func (a *app) readThroughCache(q request) answer {
	if !a.plan.has(stubbornCache, briefCache, obedientCache) {
		return a.read(q, a.visibleOrders())
	}
	lifetime := time.Minute
	if a.plan.has(briefCache) {
		lifetime = 2 * time.Second
	}
	a.mu.Lock()
	kept, isKept := a.copies[q.RequestURI]
	a.mu.Unlock()
	isBypassed := a.plan.has(obedientCache) && strings.Contains(q.Header.Get("Cache-Control"), "no-cache")
	if isKept && time.Since(kept.made) < lifetime && !isBypassed {
		return kept.with("X-Cache", "HIT").with("Age", strconv.Itoa(int(time.Since(kept.made).Seconds())))
	}
	fresh := a.read(q, a.visibleOrders()).with("Cache-Control", fmt.Sprintf("public, s-maxage=%.0f", lifetime.Seconds()))
	if fresh.status == http.StatusOK {
		a.mu.Lock()
		a.copies[q.RequestURI] = cachedCopy{fresh, time.Now()}
		a.mu.Unlock()
	}
	return fresh.with("X-Cache", "MISS")
}

func (a *app) visibleOrders() []order {
	if a.plan.has(replicaLag) {
		return a.store.at(time.Now().Add(-a.plan.delay))
	}
	return a.store.latest()
}

var number = regexp.MustCompile(`\d+`)

// idIn returns the first number in a text, or 0.
func idIn(text string) int {
	id, _ := strconv.Atoi(number.FindString(text))
	return id
}

func (q request) wantsPage() bool { return strings.HasPrefix(q.path, "/orders") }

func (q request) notFound() answer {
	if q.wantsPage() {
		return htmlAnswer(http.StatusNotFound, "<h1>Not found</h1>")
	}
	return jsonAnswer(http.StatusNotFound, object{"message": "Not found"})
}

func (a *app) read(q request, orders []order) answer {
	switch q.path {
	case "/orders":
		return a.listPage(q, orders)
	case "/api/orders":
		return a.list(q, orders)
	case "/graphql":
		var found *order
		if i := indexOf(orders, idIn(q.FormValue("query"))); i >= 0 {
			found = &orders[i]
		}
		return jsonAnswer(http.StatusOK, object{"data": object{"order": found}})
	}
	i := indexOf(orders, idIn(q.path))
	switch {
	case i < 0:
		return q.notFound()
	case q.wantsPage():
		o := orders[i]
		return a.page(fmt.Sprintf("<h1>Order %d</h1><p id=item>%s</p><p id=status>%s</p>", o.ID, o.Item, o.Status))
	}
	return jsonAnswer(http.StatusOK, orders[i])
}

// page adds the CSRF token, which is masked anew in every page.
func (a *app) page(body string) answer {
	if a.plan.has(csrfToken) {
		body += `<form method=post><input type=hidden name=authenticity_token value="` + a.newSecret() + `"></form>`
	}
	return htmlAnswer(http.StatusOK, body)
}

// paginate returns the orders on the page that a request asks for, that page's number, and whether more follow.
func paginate(q request, orders []order) (_ []order, page int, more bool) {
	page = max(1, idIn(q.FormValue("page")))
	end := page * pageSize
	return orders[min(end-pageSize, len(orders)):min(end, len(orders))], page, end < len(orders)
}

func (a *app) listPage(q request, orders []order) answer {
	var items, next string
	if a.plan.has(htmlPaging) {
		shown, page, more := paginate(q, orders)
		orders = shown
		if more {
			next = fmt.Sprintf(`<a rel="next" href="/orders?page=%d">Older</a>`, page+1)
		}
	}
	for _, o := range orders {
		items += fmt.Sprintf("<li>%s: %s</li>", o.Item, o.Status)
	}
	return a.page("<h1>Orders</h1><ul>" + items + "</ul>" + next)
}

// cursorNames are what well-known APIs call the token for the next page.
var cursorNames = []string{"next_cursor", "nextPageToken", "continuation", "cursor", "after"}

func (a *app) list(q request, orders []order) answer {
	shown, page, more := paginate(q, orders)
	var nextURL, cursor any
	if more {
		nextURL, cursor = fmt.Sprintf("/api/orders?page=%d", page+1), fmt.Sprintf("c%d", page+1)
	}
	switch p := a.plan; {
	case p.has(wholeEnvelope):
		return jsonAnswer(http.StatusOK, object{"items": orders, "total": len(orders), "limit": 50, "cursor": nil})
	case p.has(nextPaging):
		return jsonAnswer(http.StatusOK, object{"items": shown, "next": nextURL})
	case p.has(cursorPaging):
		name := cursorNames[p.Seed%uint64(len(cursorNames))]
		return jsonAnswer(http.StatusOK, object{"items": shown, name: cursor})
	case p.has(totalPaging):
		return jsonAnswer(http.StatusOK, object{"items": shown, "total": len(orders), "page": page})
	case p.has(linkPaging) && more:
		link := `<%s>; rel="next"`
		if p.coin {
			link = `</api/orders>; rel=first, <%s>; title="1<2, or more"; rel="next"`
		}
		return jsonAnswer(http.StatusOK, shown).with("Link", fmt.Sprintf(link, nextURL))
	case p.has(linkPaging):
		return jsonAnswer(http.StatusOK, shown)
	}
	return jsonAnswer(http.StatusOK, orders)
}
