package trajectory

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/testenv"
)

// FuzzRecord holds the fast decoder to encoding/json, for each line that a Writer could have written.
func FuzzRecord(f *testing.F) {
	f.Add([]byte(jsontext.String(sample(3).Stored())))
	f.Add([]byte(`{"id":"a","reward":null,"output":"\ud800\u00e9","task":null,"messages":[],"children":[{"steps":[{"tokens":{"logprobs":[-1e-9]}}]}]}`))
	f.Add([]byte(`{"task":` + strings.Repeat("[", 20_000)))
	f.Fuzz(func(t *testing.T, data []byte) {
		var loose, got, want Record
		if _ = loose.decode(data); json.Unmarshal(data, &want) != nil {
			return
		}
		line, err := jsontext.Line(want.Stored())
		if want = (Record{}); err != nil || json.Unmarshal(line, &want) != nil {
			return
		}
		var outcome Outcome
		testenv.Must(t, got.decode(line))
		testenv.Must(t, outcome.decode(line))
		if jsontext.String(got) != jsontext.String(want) || jsontext.String(outcome) != jsontext.String(want.Outcome) {
			t.Errorf("%s\nwas read as\n%s\nand\n%s", line, jsontext.String(got), jsontext.String(outcome))
		}
	})
}

// FuzzJournal sees that no damage to the lines around it costs a sound reply.
func FuzzJournal(f *testing.F) {
	f.Add([]byte(`{"episode":"other","usage":{"input_tok`))
	f.Add([]byte("\x00\x00\nnull\n[]"))
	f.Fuzz(func(t *testing.T, damage []byte) {
		const episode = "8d6f0b2a41c7e593"
		if strings.Contains(string(damage), episode) {
			return
		}
		w, err := Create(t.TempDir())
		testenv.Must(t, err)
		defer w.Close()
		sound := "\n" + `{"episode":"` + episode + `","caller":"agent","call":0,"request":"r","reply":{"a":1}}` + "\n"
		testenv.WriteFiles(t, w.dir, map[string]string{"journal/00001.jsonl": string(damage) + sound + string(damage)})
		journal, err := w.OpenJournal(func(string) bool { return false })
		testenv.Must(t, err)
		defer journal.Close()
		if reply, err := journal.Find(episode, CallKey{"agent", 0, "r"}); err != nil || string(reply) != `{"a":1}` {
			t.Errorf("got %s, %v", reply, err)
		}
	})
}
