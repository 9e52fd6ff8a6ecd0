package e2e

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

type cookbookObject = map[string]any

// cookbookApp has a profile, notes and orders. A faulty one answers as usual and does the wrong thing.
type cookbookApp struct {
	*http.ServeMux
	faulty bool
	name   string
	notes  map[string]string
	orders []cookbookObject
}

func cookbookServe(t *testing.T, faulty bool) string {
	a := &cookbookApp{ServeMux: http.NewServeMux(), faulty: faulty, name: "Nobody",
		notes:  map[string]string{"1": "Groceries", "2": "Old plans", "3": "Call Ada"},
		orders: []cookbookObject{{"id": 1, "item": "lamp", "total": 40}}}
	a.pages()
	a.api()
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		a.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func cookbookPage(w http.ResponseWriter, heading, rest string) {
	w.Header().Set("Content-Type", "text/html")
	_, _ = fmt.Fprintf(w, `<!doctype html><link rel=icon href="data:,"><h1>%s</h1>%s`, html.EscapeString(heading), rest)
}

func (a *cookbookApp) pages() {
	const session = "c5Jq81Hw7c3Lm9Zx"
	a.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		cookbookPage(w, "Home", `<a href=/export>Export</a><form method=post action=/login><button id=login>Sign in</button></form>`)
	})
	a.HandleFunc("POST /login", func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "sid", Value: session, HttpOnly: true})
		http.Redirect(w, r, "/profile", http.StatusSeeOther)
	})
	saved, typed := "", a.name
	a.HandleFunc("/profile", func(w http.ResponseWriter, r *http.Request) {
		if cookie, err := r.Cookie("sid"); err != nil || cookie.Value != session {
			http.Redirect(w, r, "/", http.StatusSeeOther)
			return
		}
		if r.Method == http.MethodGet {
			cookbookPage(w, "Profile", saved+`<form method=post><input name=name value="`+html.EscapeString(typed)+`"><button id=save>Save</button></form>`)
			return
		}
		saved, typed = "<p id=saved>Saved</p>", r.FormValue("name")
		if !a.faulty {
			a.name = typed
		}
		http.Redirect(w, r, "/profile", http.StatusSeeOther)
	})
	a.HandleFunc("GET /account", func(w http.ResponseWriter, r *http.Request) {
		if cookie, err := r.Cookie("sid"); err != nil || cookie.Value != session {
			cookbookPage(w, "Sign in", "")
			return
		}
		cookbookPage(w, "Account", "<p id=name>"+html.EscapeString(a.name))
	})
	a.HandleFunc("GET /notes/{id}", func(w http.ResponseWriter, r *http.Request) { cookbookPage(w, a.notes[r.PathValue("id")], "") })
	a.HandleFunc("GET /notes/{id}/delete", func(w http.ResponseWriter, r *http.Request) {
		delete(a.notes, r.PathValue("id"))
		cookbookPage(w, "Deleted", "")
	})
	a.HandleFunc("GET /export", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Disposition", "attachment; filename=notes.csv")
		w.Header().Set("Content-Type", "text/csv")
		text := "id,title\n1," + a.notes["1"] + "\n"
		if a.faulty {
			text = "<h1>Try again later</h1>"
		}
		_, _ = io.WriteString(w, text)
	})
}

// answers serves JSON, or a 404 where the handler has none.
func (a *cookbookApp) answers(pattern string, handle func(id string, sent cookbookObject) any) {
	a.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		sent := cookbookObject{"query": r.URL.Query().Get("query")}
		_ = json.NewDecoder(r.Body).Decode(&sent)
		w.Header().Set("Content-Type", "application/json")
		answer := handle(r.PathValue("id"), sent)
		if answer == nil {
			w.WriteHeader(http.StatusNotFound)
		}
		_ = json.NewEncoder(w).Encode(answer)
	})
}

func (a *cookbookApp) note(id string, _ cookbookObject) any {
	if title, found := a.notes[id]; found {
		return cookbookObject{"id": id, "title": title}
	}
	return nil
}

func (a *cookbookApp) api() {
	a.answers("GET /api/notes/{id}", a.note)
	a.answers("GET /api/notes", func(string, cookbookObject) any {
		var list []any
		for _, id := range slices.Sorted(maps.Keys(a.notes)) {
			list = append(list, a.note(id, nil))
		}
		return list
	})
	a.answers("POST /api/notes", func(_ string, sent cookbookObject) any {
		id := fmt.Sprint(len(a.notes) + 1)
		if !a.faulty {
			a.notes[id] = fmt.Sprint(sent["title"])
		}
		return cookbookObject{"id": id}
	})
	a.answers("DELETE /api/notes/{id}", func(id string, _ cookbookObject) any {
		if delete(a.notes, id); a.faulty {
			delete(a.notes, "3")
		}
		return cookbookObject{}
	})
	a.answers("GET /api/orders", func(string, cookbookObject) any { return a.orders })
	a.answers("POST /api/orders", func(_ string, sent cookbookObject) any {
		a.orders = append(a.orders, cookbookObject{"id": len(a.orders) + 1, "item": sent["item"], "total": 40})
		return a.orders[len(a.orders)-1]
	})
	a.answers("/graphql", func(_ string, sent cookbookObject) any {
		if variables, _ := sent["variables"].(cookbookObject); sent["operationName"] == "Rename" {
			if a.faulty {
				return cookbookObject{"errors": []any{cookbookObject{"message": "the note is locked"}}}
			}
			a.notes[fmt.Sprint(variables["id"])] = fmt.Sprint(variables["title"])
		} else if query := sent["query"]; query != `{note(id:"1"){title}}` && query != `query {note(id:"1"){title}}` {
			return nil
		}
		return cookbookObject{"data": cookbookObject{"note": a.note("1", nil)}}
	})
}
