package tokens

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/volley/volley/internal/hub"
	"github.com/volley/volley/internal/text"
)

// The files of a model that bear on its tokens.
const (
	tokenizerFile     = "tokenizer.json"
	configFile        = "tokenizer_config.json"
	specialsFile      = "special_tokens_map.json"
	templateFile      = "chat_template.jinja"
	templateJSONFile  = "chat_template.json"
	toolsTemplateFile = "additional_chat_templates/tool_use.jinja"
)

var (
	modelFiles = []string{tokenizerFile, configFile, specialsFile, templateFile, templateJSONFile, toolsTemplateFile}
	// otherKinds hold a vocabulary, but not how text is split before it is looked up.
	otherKinds = []string{"tiktoken.model", "tokenizer.model", "spiece.model", "tekken.json", "vocab.json", "vocab.txt"}
)

// These are far above any real model's files, and keep its weights from being read by mistake.
const maxTokenizer, maxOther = 128 << 20, 16 << 20

func limitOf(name string) int64 {
	if name == tokenizerFile {
		return maxTokenizer
	}
	return maxOther
}

// files has contents by name. Those of otherKinds are not read.
type files map[string][]byte

// NoTemplate as [Options.ChatTemplate] leaves out a model's own template.
const NoTemplate = "none"

// Options are what Load takes besides the tokenizer.
type Options struct {
	// ChatTemplate is a file of Jinja, or of JSON with a chat_template, to use in place of the model's own.
	ChatTemplate string
	// Log, if set, hears of downloads.
	Log func(string)
}

// Load returns the tokenizer that spec names, which is the first of these that it can be:
//
//   - o200k (also if spec is empty) or cl100k, which are built in
//   - a model's folder, whose chat template is used if it has one
//   - a tokenizer.json, alone
//   - owner/name or owner/name@revision, a model on the Hugging Face hub
//
// It refuses a tokenizer for which its ids might differ from Hugging Face's.
func Load(ctx context.Context, spec string, options Options) (*Tokenizer, error) {
	spec = cmp.Or(spec, "o200k")
	t, err := load(ctx, spec, options)
	if err != nil {
		return nil, fmt.Errorf("tokenizer %s: %w", spec, err)
	}
	return t, nil
}

func load(ctx context.Context, spec string, options Options) (*Tokenizer, error) {
	if codec := embeddedCodecs[strings.TrimSuffix(spec, "_base")]; codec != nil {
		template, err := loadTemplate(options.ChatTemplate, nil, config{})
		return &Tokenizer{embedded{codec()}, template}, err
	}
	found, err := find(ctx, spec, options.Log)
	if err != nil {
		return nil, err
	}
	if found[tokenizerFile] == nil {
		return nil, found.lack()
	}
	config, err := readConfig(found)
	if err != nil {
		return nil, err
	}
	encoding, err := newBPE(found[tokenizerFile], config)
	if err != nil {
		return nil, err
	}
	template, err := loadTemplate(options.ChatTemplate, found, config)
	return &Tokenizer{encoding, template}, err
}

func find(ctx context.Context, spec string, log func(string)) (files, error) {
	info, err := os.Stat(spec)
	name, revision, _ := strings.Cut(spec, "@")
	switch {
	case err == nil && info.IsDir():
		return readFolder(spec)
	case err == nil && filepath.Ext(spec) == ".model":
		return nil, otherKind(filepath.Base(spec))
	case err == nil:
		data, err := text.ReadFile(spec, maxTokenizer)
		return files{tokenizerFile: data}, err
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	case !hub.IsName(name) || filepath.Ext(spec) == ".json":
		return nil, errors.New("there is no such file or folder: name a tokenizer.json, a model's folder, a model on the hub as owner/name, o200k or cl100k")
	}
	found, err := download(ctx, name, cmp.Or(revision, "main"), log)
	if err != nil {
		return nil, fmt.Errorf("there is no such folder here, and on the hub: %w", err)
	}
	return found, nil
}

func readFolder(dir string) (files, error) {
	found := files{}
	for _, name := range modelFiles {
		data, err := text.ReadFile(filepath.Join(dir, name), limitOf(name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		found[name] = data
	}
	for _, name := range otherKinds {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			found[name] = []byte{}
		}
	}
	return found, nil
}

func download(ctx context.Context, name, revision string, log func(string)) (files, error) {
	repo, err := hub.Open(hub.Model, name, log)
	if err != nil {
		return nil, err
	}
	defer repo.Close()
	listing, err := repo.List(ctx, func(path string) bool { return slices.Contains(modelFiles, path) || slices.Contains(otherKinds, path) }, revision)
	if err != nil {
		return nil, err
	}
	found := files{}
	for _, f := range listing.Files {
		if found[f.Path] = []byte{}; slices.Contains(otherKinds, f.Path) {
			continue
		}
		if f.Size > limitOf(f.Path) {
			return nil, text.TooLarge(f.Path, limitOf(f.Path))
		}
		path, err := repo.Fetch(ctx, listing.Revision, f, name+"/"+f.Path)
		if err == nil {
			found[f.Path], err = os.ReadFile(path)
		}
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// lack explains that there is no tokenizer.json.
func (f files) lack() error {
	for _, name := range otherKinds {
		if f[name] != nil {
			return otherKind(name)
		}
	}
	return errors.New("it has no tokenizer.json: name a model that has one, or o200k")
}

func otherKind(name string) error {
	return fmt.Errorf("volley reads a tokenizer.json, not a %s: convert it with transformers and name the result, or use the built-in o200k and leave a margin in the budget", name)
}
