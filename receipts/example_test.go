package receipts_test

import (
	"errors"
	"fmt"
	"log"

	"onlooker/receipts"
)

const (
	bundle = "../internal/e2e/testdata/v1/bundle.zip"
	signer = "ed25519:5524ad27d3f7300ebbac9b45bfb5aaeceb71c26a9657a00a4d6ea4eeb48a1941"
)

func Example() {
	receipt, err := receipts.CheckFile(bundle, signer)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(receipt.Result.Session, receipt.Result.Verdict)

	// The same file is refused by someone who trusts only another key.
	const anotherKey = "ed25519:3b6a27bcceb6a42d62a3a8d02a6f0d73653215771de243a63ac048a18b59da29"
	_, err = receipts.CheckFile(bundle, anotherKey)
	if unsound, ok := errors.AsType[*receipts.Error](err); ok {
		fmt.Println(unsound.Fault)
	}
	// Output:
	// 20261225-b519ed91 verified
	// untrusted
}
