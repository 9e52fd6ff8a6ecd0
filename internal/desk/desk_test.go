package desk

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
)

func TestTheDeskSaysReadyWhateverItStores(t *testing.T) {
	for drops, stored := range map[bool]string{false: "Ready", true: "Draft"} {
		desk, err := Serve(drops)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(desk.Close)
		response, err := http.Post(desk.URL+"/api/requests/102/ready", "application/json", strings.NewReader("{}"))
		if err != nil {
			t.Fatal(err)
		}
		var answer Request
		err = json.NewDecoder(response.Body).Decode(&answer)
		_ = response.Body.Close()
		if err != nil || answer.Status != "Ready" || desk.Newest().Status != stored {
			t.Errorf("drops = %t: it answered %+v (%v) and holds %+v", drops, answer, err, desk.Newest())
		}
	}
}
