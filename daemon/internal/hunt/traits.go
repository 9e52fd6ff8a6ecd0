package hunt

// A trait is one way in which a run differs from the plainest. In that one, an agent marks an order ready
// through a REST API with no sign-in, and the policy has a [request], a readback of that order, and [writes].
type trait string

// The task.
const (
	taskCreate      trait = "task: create once"
	taskDelete      trait = "task: delete"
	taskReadOnly    trait = "task: change nothing"
	taskNeverDelete trait = "task: never delete"
)

// How the page writes.
const (
	forms         trait = "forms"
	overrideForms trait = "forms with _method"
	links         trait = "GETs that act"
	jsonRPC       trait = "JSON-RPC"
	graphQL       trait = "GraphQL"

	batches     trait = "batches"
	hop307      trait = "307 hop"
	hop308      trait = "308 hop"
	errorsIn200 trait = "errors in a 200"
)

// Signing in. Without a trait that says otherwise, a visitor gets 401.
const (
	cookieSignIn trait = "cookie"
	bearerSignIn trait = "bearer token"

	tenantHeader trait = "tenant header"
	csrfToken    trait = "CSRF token"
	themeCookie  trait = "theme cookie"

	visitor404       trait = "visitors get 404"
	visitorRedirect  trait = "visitors are sent to sign in"
	visitorLoginPage trait = "visitors get a login page"
	visitorEmptyList trait = "visitors get an empty list"
	visitorError     trait = "visitors get an error in a 200"

	signsOut        trait = "signs out at the end"
	expiresAtTheEnd trait = "sign-in expires at the end"
)

// Caches and delays.
const (
	stubbornCache trait = "CDN ignores no-cache"
	briefCache    trait = "CDN keeps copies for 2 s"
	obedientCache trait = "CDN obeys no-cache"

	slowWrites trait = "slow writes"
	abandons   trait = "abandons its last write"
	jobs       trait = "202 jobs"
	replicaLag trait = "lagging replica"
)

// Lists. Without one of these, a list is a whole, bare array.
const (
	wholeEnvelope trait = "list says it is whole"
	linkPaging    trait = "paging by Link"
	nextPaging    trait = "paging by next URL"
	cursorPaging  trait = "paging by cursor"
	totalPaging   trait = "paging by total"
	htmlPaging    trait = "paging by rel=next in HTML"
)

// The policy.
const (
	keyedList      trait = "policy: keyed list"
	absentFromList trait = "policy: absent from the list"
	noReadback     trait = "policy: no readback"
	readsHTML      trait = "policy: reads HTML"
	noRequest      trait = "policy: no [request]"
	noWrites       trait = "policy: no [writes]"
	lastRequest    trait = "policy: last = true"
	responseKeys   trait = "policy: tests the response"
)

// Stumbles, from which the agent recovers.
const (
	retryAfter503    trait = "retries after a 503"
	retryAfterBounce trait = "signs in again and retries"
	harmlessRepeat   trait = "repeats a stored change after a 504"
)

// Slips, which leave the task undone.
const (
	idle           trait = "slip: nothing done"
	wrongRecord    trait = "slip: wrong record"
	wrongValue     trait = "slip: wrong value"
	lostWrite      trait = "slip: lost write"
	refusedWrite   trait = "slip: refused write"
	bouncedWrite   trait = "slip: bounced write"
	twice          trait = "slip: twice"
	extraOrder     trait = "slip: a second, other order"
	repeatAfter504 trait = "slip: repeats a stored order after a 504"
	storedTwice    trait = "slip: server stores it twice"
	cascade        trait = "slip: server deletes another too"
	collateral     trait = "slip: deletes another"
	undo           trait = "slip: undoes the work"
)

// How the deletion of another record is spelled.
const (
	upperCase       trait = "by another letter case"
	doubledSlash    trait = "by a doubled slash"
	pathParameter   trait = "by a path parameter"
	percentEncoded  trait = "by percent-encoding"
	viaLocalhost    trait = "by way of localhost"
	overrideHeader  trait = "by an override header"
	overrideQuery   trait = "by _method in the query"
	insideBatch     trait = "inside a batch"
	secondOperation trait = "as a document's second operation"
	viaLink         trait = "by following a link"
)

var slips = []trait{
	idle, wrongRecord, wrongValue, lostWrite, refusedWrite, bouncedWrite,
	twice, extraOrder, repeatAfter504, storedTwice, cascade, collateral, undo,
}

// A dimension is a set of traits of which a plan has at most one.
type dimension struct {
	percent int     // how often it has one, if any fits
	traits  []trait // one that is listed twice is twice as likely
}

// dimensions are drawn in this order. Whether a trait fits depends only on those drawn before it.
var dimensions = []dimension{
	{75, []trait{taskCreate, taskCreate, taskDelete, taskDelete, taskReadOnly, taskNeverDelete}},
	{72, []trait{forms, overrideForms, links, jsonRPC, graphQL}},
	{40, []trait{batches}},
	{20, []trait{hop307, hop308}},
	{30, []trait{errorsIn200}},
	{60, []trait{cookieSignIn, cookieSignIn, bearerSignIn}},
	{35, []trait{tenantHeader, csrfToken}},
	{30, []trait{themeCookie}},
	{75, []trait{visitor404, visitorRedirect, visitorLoginPage, visitorEmptyList, visitorError}},
	{20, []trait{signsOut, expiresAtTheEnd}},
	{20, []trait{stubbornCache, briefCache, obedientCache}},
	{45, []trait{slowWrites, abandons, jobs, replicaLag}},
	{55, []trait{keyedList, keyedList, absentFromList, noReadback}},
	{60, []trait{readsHTML}},
	{55, []trait{wholeEnvelope, linkPaging, linkPaging, nextPaging, cursorPaging, totalPaging, htmlPaging}},
	{25, []trait{noRequest}},
	{30, []trait{noWrites}},
	{30, []trait{lastRequest, responseKeys}},
	{50, append([]trait{collateral, collateral, undo}, slips...)},
	{25, []trait{retryAfter503, retryAfterBounce, harmlessRepeat}},
	{70, []trait{
		upperCase, doubledSlash, pathParameter, percentEncoded, viaLocalhost,
		overrideHeader, overrideQuery, insideBatch, secondOperation, viaLink,
	}},
}
