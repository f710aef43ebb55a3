package tokens

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/trajectory"
)

func mustLoad(t *testing.T, spec string, options Options) *Tokenizer {
	t.Helper()
	tokenizer, err := Load(t.Context(), spec, options)
	testenv.Must(t, err)
	return tokenizer
}

func mustRead(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	testenv.Must(t, err)
	return string(data)
}

func TestLlamaCppCases(t *testing.T) {
	tokenizer := mustLoad(t, testenv.Data(t, "tokenizer/gpt-neox-20b.tokenizer.json"), Options{})
	inputs := strings.Split(mustRead(t, testenv.Data(t, "tokenizer/ggml-vocab-mpt.gguf.inp")), "\n__ggml_vocab_test__\n")
	outputs := slices.Collect(strings.Lines(mustRead(t, testenv.Data(t, "tokenizer/ggml-vocab-mpt.gguf.out"))))
	if len(outputs) != 46 || len(inputs) != 47 {
		t.Fatalf("%d inputs and %d outputs", len(inputs)-1, len(outputs))
	}
	for i, want := range outputs {
		ids := tokenizer.Encode(inputs[i])
		if back, err := tokenizer.Decode(ids); fmt.Sprint(ids) != fmt.Sprint(strings.Fields(want)) || back != inputs[i] || err != nil {
			t.Errorf("%q: got %v, want %s; back as %q, %v", inputs[i], ids, want, back, err)
		}
	}
}

// The counts are those of apply_chat_template in transformers 5.17.0.
func TestQwen3CountsAsTransformersDoes(t *testing.T) {
	tokenizer := mustLoad(t, testenv.Qwen3(t), Options{})
	var cases []struct {
		Name     string
		Messages []trajectory.Message
		Tools    []trajectory.Tool
		Tokens   int
	}
	testenv.Must(t, json.Unmarshal([]byte(mustRead(t, "testdata/qwen3_counts.json")), &cases))
	for _, c := range cases {
		if got, err := tokenizer.Count(c.Messages, c.Tools); got != c.Tokens || err != nil {
			t.Errorf("%s: got %d, %v; want %d", c.Name, got, err, c.Tokens)
		}
	}
}

func TestPiecesAndDecodingLoseNothing(t *testing.T) {
	bits := []string{" ", "  ", "\n", "\n", "\r\n", "\t", "a", "The", "'s", "1234", "é", "漢", "😀", "\x00", "/", ".", "{", "<", "<s>", "<s>>", "<｜u｜>"}
	for name, spec := range map[string]string{"o200k": "", "cl100k": "cl100k_base", "bytes": folder(t, nil), "characters": folder(t, map[string]string{tokenizerFile: characterLevel()})} {
		tokenizer, random := mustLoad(t, spec, Options{}), rand.New(rand.NewPCG(1, 2))
		for range 3000 {
			text := "a"
			for range random.IntN(12) {
				text += bits[random.IntN(len(bits))]
			}
			ids, inPieces := tokenizer.Encode(text), []int{}
			for piece := range tokenizer.encoding.pieces(text) {
				inPieces = append(inPieces, tokenizer.Encode(piece)...)
			}
			if back, err := tokenizer.Decode(ids); !slices.Equal(ids, inPieces) || back != text || err != nil {
				t.Fatalf("%s, %q: %v, in pieces %v; back as %q, %v", name, text, ids, inPieces, back, err)
			}
		}
		for _, id := range []int{-1, 1 << 20} {
			if _, err := tokenizer.Decode([]int{id}); err == nil {
				t.Errorf("%s decodes %d", name, id)
			}
		}
	}
}

func TestCountWithNoTemplate(t *testing.T) {
	tokenizer := mustLoad(t, folder(t, nil), Options{}) // a byte is a token
	tools := []trajectory.Tool{{Type: "function", Function: trajectory.Function{Name: "f", Parameters: json.RawMessage("{}")}}}
	got, err := tokenizer.Count([]trajectory.Message{{Role: "user", Content: "Hi"}, {Role: "assistant", Reasoning: "Hm"}}, tools)
	want := 3*5 + len("Hi"+"<think>\nHm\n</think>"+`[{"type":"function","function":{"name":"f","description":"","parameters":{}}}]`)
	if got != want || err != nil || tokenizer.HasTemplate() {
		t.Errorf("got %d, %v; want %d", got, err, want)
	}
}

// metered tells how many bytes are tokenised.
type metered struct {
	encoding
	bytes *int
}

func (m metered) count(text string) int {
	*m.bytes += len(text)
	return m.encoding.count(text)
}

func TestACounterTokenisesOnlyWhatIsNew(t *testing.T) {
	for _, template := range []string{"", "{% for m in messages %}<s>{{ m.content }}{% endfor %}"} {
		tokenizer, bytes := mustLoad(t, folder(t, map[string]string{templateFile: template}), Options{}), 0
		tokenizer.encoding = metered{tokenizer.encoding, &bytes}
		count := tokenizer.Counter(nil)
		var messages []trajectory.Message
		for i := range 50 {
			messages = append(messages, trajectory.Message{Role: "user", Content: fmt.Sprintf("%100d", i)})
			_, err := count(messages)
			testenv.Must(t, err)
		}
		if bytes < 50*100 || bytes > 50*103 {
			t.Errorf("%q: %d bytes", template, bytes)
		}
	}
}

func FuzzPieces(f *testing.F) {
	f.Add("It's a  test:\n/x \n 12345 é\u00a0 . \r\n")
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text, "")
		for name, codec := range embeddedCodecs {
			e, inPieces := embedded{codec()}, []int{}
			for piece := range e.pieces(text) {
				inPieces = append(inPieces, e.encode(piece)...)
			}
			if whole := e.encode(text); !slices.Equal(whole, inPieces) {
				t.Errorf("%s: %v, and in pieces %v", name, whole, inPieces)
			}
		}
	})
}
