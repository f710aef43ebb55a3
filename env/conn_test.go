package env

import (
	"slices"
	"strings"
	"testing"
)

// FuzzReply puts what a command could write around a reply, which comes in pieces of any size.
func FuzzReply(f *testing.F) {
	f.Add("0 0 0 2|/|hi|>", "hi\n", uint8(1))
	f.Add("", "\x00<>|", uint8(200))
	f.Fuzz(func(t *testing.T, noise, output string, piece uint8) {
		r := &reply{nonce: newNonce(), fields: make(chan []string, 1), limit: len(output) + 1024}
		stream := []byte(noise + r.nonce + "<head" + r.nonce + "|" + output + r.nonce + ">" + noise)
		if !slices.ContainsFunc(slices.Collect(slices.Chunk(stream, int(piece)+1)), r.feed) {
			t.Fatal("the reply was not seen")
		}
		if got := <-r.fields; !slices.Equal(got, []string{"head", output}) {
			t.Errorf("got %q", got)
		}
		if got, _, ok := parseReply(strings.Split(noise, "|"), 8); ok && len(got.head)+len(got.tail) > 12 {
			t.Errorf("%+v is longer than was asked for", got)
		}
	})
}
