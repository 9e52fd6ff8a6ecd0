package redact

import (
	"encoding/base64"
	"strings"

	"onlooker/internal/webtext"
)

func (r *Redactor) header(header webtext.Header) {
	for i, f := range header {
		if masked := r.maskField(f.Name, f.Raw()); masked != f.Raw() {
			header[i] = webtext.NewField(f.Name, masked)
		}
	}
	for i, f := range header {
		follow := r.followString
		if holdsURL(f.Name) {
			follow = r.followURL
		}
		if followed := follow(f.Raw()); followed != f.Raw() {
			header[i] = webtext.NewField(f.Name, followed)
		}
	}
}

func holdsURL(name string) bool {
	return listed([]string{"Location", "Referer", "Origin", "Content-Location"}, name)
}

func (r *Redactor) maskField(name, value string) string {
	switch {
	case listed(r.rules.Load().Header, name):
		return r.hide(value)
	case r.kept(name):
	case strings.EqualFold(name, "Cookie"):
		cookies := strings.Split(value, ";")
		for i, cookie := range cookies {
			cookies[i] = r.maskCookie(cookie, false)
		}
		return strings.Join(cookies, ";")
	case strings.EqualFold(name, "Set-Cookie"):
		cookie, _, _ := strings.Cut(value, ";")
		attributes := value[len(cookie):]
		return r.maskCookie(cookie, strings.Contains(strings.ToLower(attributes), "httponly")) + attributes
	case strings.EqualFold(name, "Authorization"), strings.EqualFold(name, "Proxy-Authorization"):
		return r.maskAuthorization(value)
	case holdsURL(name):
		return r.maskURL(value)
	case strings.EqualFold(name, "Link"), strings.EqualFold(name, "Refresh"):
		r.learnFromLinks([]byte(value))
	case r.secretNamed(name, value, nil):
		return r.hide(value)
	}
	return value
}

func (r *Redactor) maskAuthorization(value string) string {
	scheme, credentials, hasScheme := strings.Cut(value, " ")
	if !hasScheme {
		return r.hide(value)
	}
	if decoded, err := base64.StdEncoding.DecodeString(credentials); err == nil && strings.EqualFold(scheme, "Basic") {
		_, password, _ := strings.Cut(string(decoded), ":")
		r.Learn(password)
	}
	return scheme + " " + r.hide(credentials)
}

// LearnCookie takes a cookie from the browser's own store.
func (r *Redactor) LearnCookie(name, value string, httpOnly bool) {
	r.maskCookie(name+"="+value, httpOnly)
}

func (r *Redactor) maskCookie(cookie string, httpOnly bool) string {
	rawName, raw, _ := strings.Cut(cookie, "=")
	name, value := strings.TrimSpace(rawName), webtext.Unescape(strings.Trim(raw, `" `))
	switch {
	case value == "" || value == "deleted" || r.kept(name):
	case tells(name) == plainly, tells(name) == perhaps && len(value) >= minFollowed && !isProse(value):
		return rawName + "=" + r.hide(value)
	case r.public(value):
	case looksRandom(value), httpOnly && looksLikeToken(value):
		return rawName + "=" + r.hide(value)
	case looksLikeToken(value):
		// It may as well be an order number, which would be missed from the page if it were followed.
		return rawName + "=" + r.Tag(value)
	}
	return cookie
}

// maskURL hides a password in the authority, and telling parameters in the query and the fragment.
func (r *Redactor) maskURL(url string) string {
	if start, end := authority(url); strings.Contains(url[start:end], "@") {
		at := start + strings.LastIndexByte(url[start:end], '@')
		if user, password, ok := strings.Cut(url[start:at], ":"); ok {
			url = url[:start] + user + ":" + r.hide(webtext.Unescape(password)) + url[at:]
		}
	}
	if !strings.Contains(url, "=") {
		return url
	}
	url, fragment, hasFragment := strings.Cut(url, "#")
	if path, query, hasQuery := strings.Cut(url, "?"); hasQuery {
		url = path + "?" + r.maskPairs(query, r.secretParameter)
	}
	if hasFragment {
		route := fragment[:strings.IndexByte(fragment, '?')+1]
		url += "#" + route + r.maskPairs(fragment[len(route):], r.secretParameter)
	}
	return url
}

// followURL leaves the host alone: without it nothing could be said of the request at all.
func (r *Redactor) followURL(url string) string {
	_, end := authority(url)
	if rest := r.followString(url[end:]); rest != url[end:] {
		return url[:end] + rest
	}
	return url
}

func authority(url string) (start, end int) {
	scheme := strings.Index(url, "://")
	if scheme < 0 || strings.ContainsAny(url[:scheme], "/?#,") {
		return 0, 0
	}
	start = scheme + len("://")
	if length := strings.IndexAny(url[start:], "/?#"); length >= 0 {
		return start, start + length
	}
	return start, len(url)
}

// maskPairs hides the secret values of a query or URL-encoded form, and leaves every other byte as it is.
func (r *Redactor) maskPairs(encoded string, isSecret func(name, value string) bool) string {
	pairs := strings.Split(encoded, "&")
	for i, pair := range pairs {
		name, raw, _ := strings.Cut(pair, "=")
		value := webtext.UnescapeField(raw)
		if value != "" && isSecret(webtext.UnescapeField(name), value) {
			pairs[i] = name + "=" + r.hide(string(webtext.DecodeText([]byte(value), "")))
		} else if strings.ContainsAny(value, `"?`) { // JSON or a URL, whose secrets are then followed here too
			r.maskJSON([]byte(value), true)
			r.learnFromLinks([]byte(value))
		}
	}
	return strings.Join(pairs, "&")
}
