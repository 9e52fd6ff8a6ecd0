package policy_test

import (
	"fmt"
	"log"

	"onlooker/policy"
	"onlooker/receipts"
)

func ExampleParse() {
	text := `
origin = "${base}"

[request.save]
match = "POST /api/orders/4817"
count = 1

[readback.order]
get = "/api/orders/4817"
json.status = "Ready"
`
	vars := map[string]string{"base": "http://127.0.0.1:8080"}
	parsed, err := policy.Parse("order.toml", []byte(text), policy.Options{Vars: vars})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(parsed.Origins(), parsed.Checks())
	// Output: [http://127.0.0.1:8080] [request.save readback.order]
}

// A receipt holds all the records that its verdict rests on, and checking it judges them again.
func ExampleResult_FirstUnmet() {
	receipt, err := receipts.CheckFile("../internal/e2e/testdata/v1/home/receipts/20261225-1a5ce220.json")
	if err != nil {
		log.Fatal(err)
	}
	unmet := receipt.Result.FirstUnmet()
	fmt.Println(unmet.Name, unmet.Verdict)
	// Output: readback.order failed
}
