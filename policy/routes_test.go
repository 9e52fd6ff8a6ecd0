package policy_test

import (
	"strings"
	"testing"

	"onlooker/policy"
)

func TestARouteHasItsChecksInThePlaceOfOthers(t *testing.T) {
	const routes = `accept = ["no-readback"]
		[request.form]
		match = "POST /form"
		[request.shortcut]
		match = "POST /shortcut"
		[request.sign]
		match = "POST /sign"
		[route.quick]
		with = ["request.shortcut"]
		without = ["request.form"]
		[writes]`
	judgeWhole(t, []scenario{
		{"the first way", routes, steps(ok("POST /form"), ok("POST /sign")), verified},
		{"the route", routes, steps(ok("POST /shortcut"), ok("POST /sign")), verified},
		{"neither", routes, ok("POST /sign"), failed},
		{"both, which is a write too many for each", routes, steps(ok("POST /form"), ok("POST /shortcut"), ok("POST /sign")), failed},
		{"the route without what all must do", routes, ok("POST /shortcut"), failed},
		{"the route in doubt", routes, steps(unanswered("POST /shortcut"), ok("POST /sign")), unsettled},
	})
}

func TestARouteThatCannotBeJudgedIsRefused(t *testing.T) {
	const checks = "origin = 'http://a.test'\n[request.a]\nmatch = 'POST /a'\n[request.b]\nmatch = 'POST /b'\nafter = 'request.a'\n"
	for route, want := range map[string]string{
		"without = ['request.c']": "without names no check",
		"without = ['request.a']": "request.b needs request.a",
		"with = ['request.a']":    "request.b needs request.a",
		"skip = ['request.a']":    `unknown key "skip"`,
	} {
		_, err := policy.Parse("p", []byte(checks+"[route.r]\n"+route), policy.Options{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", route, err, want)
		}
	}
}
