package tokens

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/testenv"
)

const addedTokens = `"added_tokens":[{"id":300,"content":"<s>"},{"id":301,"content":"<s>>"},{"id":302,"content":"<｜u｜>"}]`

// byteLevel is a tokenizer.json in which each byte is a token.
func byteLevel() string {
	vocab, spare := map[string]int{}, rune(0x100)
	for b := range 256 {
		r := rune(b)
		if b <= ' ' || b >= 0x7f && b <= 0xa0 || b == 0xad {
			r, spare = spare, spare+1
		}
		vocab[string(r)] = b
	}
	return `{"normalizer":null,"pre_tokenizer":{"type":"ByteLevel"},` + addedTokens + `,"model":{"type":"BPE","merges":[],"vocab":` + jsontext.String(vocab) + "}}"
}

// characterLevel is a tokenizer.json in SentencePiece's manner.
func characterLevel() string {
	vocab := map[string]int{"▁": 256, "a": 257, "▁a": 258}
	for b := range 256 {
		vocab[fmt.Sprintf("<0x%02X>", b)] = b
	}
	return `{"pre_tokenizer":{"type":"Metaspace","replacement":"▁","prepend_scheme":"first","split":false},` + addedTokens +
		`,"model":{"type":"BPE","byte_fallback":true,"merges":["▁ a"],"vocab":` + jsontext.String(vocab) + "}}"
}

// folder writes a model's folder, with byteLevel unless files have another.
func folder(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	testenv.WriteFiles(t, dir, map[string]string{tokenizerFile: byteLevel()})
	testenv.WriteFiles(t, dir, files)
	return dir
}

func wantError(t *testing.T, spec string, options Options, parts ...string) {
	t.Helper()
	tokenizer, err := Load(t.Context(), spec, options)
	if tokenizer != nil || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(err.Error(), part) }) {
		t.Errorf("got %v, want %q", err, parts)
	}
}

func TestWhatCannotBeExactIsRefused(t *testing.T) {
	for _, c := range []struct{ definition, old, new, want string }{
		{byteLevel(), `"BPE"`, `"WordPiece"`, `"WordPiece", not BPE`},
		{`{"model":{"vocab":[["a",0]],"type":"Unigram"}}`, "", "", `"Unigram", not BPE`},
		{byteLevel(), `"merges"`, `"dropout":0.1,"merges"`, "at random"},
		{byteLevel(), `"merges"`, `"end_of_word_suffix":"</w>","merges"`, "parts of a word"},
		{byteLevel(), `null`, `{"type":"NFKC"}`, "normaliser is NFKC"},
		{byteLevel(), `null`, `{"type":"Sequence","normalizers":[{"type":"Prepend"}]}`, "normaliser is Sequence"},
		{byteLevel(), `{"type":"ByteLevel"}`, `null`, "not ByteLevel"},
		{byteLevel(), `{"type":"ByteLevel"}`, `{"type":"Sequence","pretokenizers":[{"type":"Digits"},{"type":"ByteLevel"}]}`, "Digits"},
		{byteLevel(), `"A":65,`, ``, "byte 0x41"},
		{byteLevel(), `"A":65`, `"A":-1`, "the id -1"},
		{byteLevel(), `"id":300`, `"id":2000000000`, "the id 2000000000"},
		{byteLevel(), `"id":300`, `"id":300,"rstrip":true`, "text beside it"},
		{characterLevel(), `"byte_fallback":true`, `"byte_fallback":false`, "as bytes"},
		{characterLevel(), `,"split":false`, ``, `pre-tokeniser is "Metaspace"`},
		{characterLevel(), `"pre_tokenizer":{"type":"Metaspace"`, `"decoder":{"type":"Sequence","decoders":[{"type":"Replace","pattern":{"String":"▁"}}]},"pre_tokenizer":{"type":"Digits"`, "Digits"},
	} {
		wantError(t, folder(t, map[string]string{tokenizerFile: strings.Replace(c.definition, c.old, c.new, 1)}), Options{}, c.want, "use the built-in o200k")
	}
}

func TestBadFiles(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"not a tokenizer.json":      {tokenizerFile: "version https://git-lfs"},
		"has no vocabulary":         {tokenizerFile: `{"bos_token":"<s>"}`},
		configFile + ": ":           {configFile: "{"},
		"adds tokens":               {configFile: `{"added_tokens_decoder":{"303":{"content":"<new>"}}}`},
		"splits its special tokens": {configFile: `{"split_special_tokens":true}`},
		"or none to count without":  {templateFile: "{% for %}"},
		"uses bos_token":            {templateFile: "{{ bos_token }}"},
	} {
		wantError(t, folder(t, files), Options{}, want)
	}
	dir := t.TempDir()
	wantError(t, dir, Options{}, "has no tokenizer.json")
	testenv.WriteFiles(t, dir, map[string]string{"tokenizer.model": "x"})
	wantError(t, dir, Options{}, "not a tokenizer.model", "convert it")
	wantError(t, filepath.Join(dir, "tokenizer.model"), Options{}, "not a tokenizer.model")
	wantError(t, "o200", Options{}, "no such file or folder", "o200k or cl100k")
	wantError(t, "", Options{ChatTemplate: filepath.Join(dir, "absent")}, "chat template", "no such file")
	wantError(t, "", Options{ChatTemplate: filepath.Join(dir, "tokenizer.model")}, "holds no template")
}

func TestHub(t *testing.T) {
	repos := map[string]map[string]string{
		"acme/chat/main": {tokenizerFile: byteLevel(), templateFile: "{{ messages[1].content }}", "model.safetensors": "heavy", "tokenizer.model": "x"},
		"acme/chat/v1":   {tokenizerFile: byteLevel()},
		"acme/vast/main": {configFile: strings.Repeat(" ", maxOther+1)},
		"acme/moon/main": {"tiktoken.model": "x"},
	}
	downloads := make(chan string, 20)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/models/acme/{name}/tree/{revision}", func(w http.ResponseWriter, r *http.Request) {
		var page []any
		for path, content := range repos["acme/"+r.PathValue("name")+"/"+r.PathValue("revision")] {
			page = append(page, map[string]any{"type": "file", "path": path, "size": len(content), "lfs": map[string]string{"oid": fmt.Sprintf("%x", sha256.Sum256([]byte(content)))}})
		}
		if page == nil {
			w.WriteHeader(http.StatusNotFound)
		}
		_ = json.NewEncoder(w).Encode(page)
	})
	mux.HandleFunc("GET /acme/{name}/resolve/{revision}/{path...}", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer hf_secret" {
			w.Header().Set("X-Error-Code", "GatedRepo")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		downloads <- r.PathValue("path")
		_, _ = io.WriteString(w, repos["acme/"+r.PathValue("name")+"/"+r.PathValue("revision")][r.PathValue("path")])
	})
	server, home := httptest.NewServer(mux), t.TempDir()
	defer server.Close()
	for name, value := range map[string]string{
		"HF_ENDPOINT": server.URL, "HF_TOKEN": "", "HF_HOME": "", "HF_TOKEN_PATH": "", "HF_HUB_OFFLINE": "", "HOME": home, "XDG_CACHE_HOME": home,
	} {
		t.Setenv(name, value)
	}

	wantError(t, "acme/chat", Options{}, "the model is gated: accept its terms at "+server.URL+"/acme/chat, and set HF_TOKEN")
	t.Setenv("HF_TOKEN", "hf_secret")
	wantError(t, "acme/absent", Options{}, "no such folder here", "the model does not exist")
	wantError(t, "acme/tokenizer.json", Options{}, "no such file or folder")
	wantError(t, "acme/moon", Options{}, "not a tiktoken.model", "o200k")
	wantError(t, "acme/vast", Options{}, configFile+" is larger than 16 MiB")
	if mustLoad(t, "acme/chat@v1", Options{}).HasTemplate() {
		t.Error("v1 has the template of main")
	}
	for range 2 {
		if got, err := mustLoad(t, "acme/chat", Options{}).Count(someCalls, nil); got != len("no") || err != nil || len(downloads) != 2 {
			t.Errorf("got %d, %v, after %d downloads", got, err, len(downloads))
		}
		server.Close()
	}
}

func FuzzDefinition(f *testing.F) {
	f.Add(byteLevel(), "a <s>> é")
	f.Add(characterLevel(), "a a<s>é")
	f.Fuzz(func(t *testing.T, definition, sample string) {
		b, err := newBPE([]byte(definition), config{})
		if err != nil {
			return
		}
		if pieces := slices.Collect(b.pieces(sample)); strings.Join(pieces, "") != sample || b.count(sample) != len(b.encode(sample)) {
			t.Errorf("the pieces are %q, and the ids %v", pieces, b.encode(sample))
		}
	})
}
