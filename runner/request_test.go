package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"testing"

	"github.com/volley/volley/internal/fakeapi"
	"github.com/volley/volley/internal/testenv"
)

// A resumed episode takes a reply from the journal only for the same request. So a change
// to this file makes every run that an older volley began buy its unfinished episodes again.
const firstRequestFile = "testdata/first_request.json"

func TestAJobThatNamesNoAbilitySendsAFixedFirstRequest(t *testing.T) {
	bodies := make(chan []byte, 1)
	newFixture(t, "", oneRow, func(ctx context.Context, r fakeapi.Request) fakeapi.Reply {
		bodies <- r.Body
		return echo(ctx, r)
	}).only()
	want, err := os.ReadFile(firstRequestFile)
	testenv.Must(t, err)
	var got bytes.Buffer
	testenv.Must(t, json.Indent(&got, bytes.TrimSpace(<-bodies), "", "  "))
	if got.String()+"\n" != string(want) {
		t.Errorf("the request is no longer that in %s, but\n%s", firstRequestFile, &got)
	}
}
