package redact

import (
	"bytes"
	"crypto/rand"
	"testing"

	"onlooker/internal/testkit/measure"
)

func BenchmarkCachingForms(b *testing.B) {
	measure.Gain(b, func() { formsOf("-") }, func() { listForms("-") })
}

func BenchmarkRememberingHarmlessNames(b *testing.B) {
	names := bytes.Fields(bytes.Repeat([]byte("id reference title total ready "), 10))
	measure.Gain(b, func() {
		var harmless harmlessNames
		for _, name := range names {
			harmless.include(name)
		}
	}, func() {
		for _, name := range names {
			tells(string(name))
		}
	})
}

func BenchmarkIndexingSecrets(b *testing.B) {
	r := newRedactor()
	for range 50 {
		r.Learn(rand.Text())
	}
	unindexed := &secretSet{ordered: r.secrets.ordered, short: r.secrets.ordered, filter: make([]uint64, len(r.secrets.filter))}
	text := bytes.Repeat([]byte(`{"id":481516,"reference":"9F86D081884C7D65","title":"Follow up on this order"},`), 200)
	measure.Gain(b, func() { r.secrets.find(text) }, func() { unindexed.find(text) })
}

func BenchmarkFollowingOnTheStack(b *testing.B) {
	r := newRedactor()
	r.Learn(marker)
	url := "https://app.test/api/orders/481516?fields=reference,title,total"
	measure.Gain(b, func() { r.followString(url) }, func() { r.secrets.find([]byte(url)) })
}
