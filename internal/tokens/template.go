package tokens

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/ardanlabs/jinja"

	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// template renders a conversation as transformers' apply_chat_template does.
type template struct {
	usual, withTools *jinja.Template
	variables        map[string]jinja.Value
}

// loadTemplate returns the template in the file at path, or else the model's own, or nil.
func loadTemplate(path string, found files, config config) (*template, error) {
	sources := config.Templates
	switch {
	case path == NoTemplate:
		return nil, nil
	case path != "":
		var err error
		if sources, err = readTemplate(path); err != nil {
			return nil, fmt.Errorf("chat template: %w", err)
		}
	case len(found[templateFile]) > 0:
		sources = templateSources{string(found[templateFile]), string(found[toolsTemplateFile])}
	case sources == templateSources{}:
		return nil, nil
	}
	t := &template{variables: map[string]jinja.Value{
		"add_generation_prompt": jinja.NewBool(false),
		"documents":             jinja.None(),
		"python_tojson":         jinja.NewCallable("tojson", toJSON),
		"python_string":         jinja.NewCallable("string", toString),
	}}
	for name, token := range map[string]specialToken{"bos_token": config.BOS, "eos_token": config.EOS, "pad_token": config.PAD, "unk_token": config.UNK} {
		if token != "" {
			t.variables[name] = jinja.NewString(string(token))
		} else if found[configFile] == nil && strings.Contains(sources.usual+sources.withTools, name) {
			return nil, fmt.Errorf("the chat template uses %s, which %s defines: name the model's folder as the tokenizer", name, configFile)
		}
	}
	var errs [2]error
	t.usual, errs[0] = compile(cmp.Or(sources.usual, sources.withTools))
	t.withTools, errs[1] = compile(cmp.Or(sources.withTools, sources.usual))
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, fmt.Errorf("the chat template cannot be read (%w): name another with --chat-template, or %s to count without one", err, NoTemplate)
	}
	return t, nil
}

func readTemplate(path string) (templateSources, error) {
	var c config
	data, err := text.ReadFile(path, maxOther)
	if filepath.Ext(path) != ".json" {
		c.Templates.usual = string(data)
	} else if err == nil {
		err = json.Unmarshal(data, &c)
	}
	if err == nil && !strings.Contains(c.Templates.usual+c.Templates.withTools, "messages") {
		err = fmt.Errorf("%s holds no template that uses messages", path)
	}
	return c.Templates, err
}

func compile(source string) (*jinja.Template, error) {
	// Jinja2 reads every line ending as a newline, and drops the last.
	source = strings.TrimSuffix(strings.ReplaceAll(source, "\r\n", "\n"), "\n")
	// The engine's own filters cannot be replaced, so ours go by other names.
	tags, filters := regexp.MustCompile(`(?s)\{\{.*?\}\}|\{%.*?%\}`), regexp.MustCompile(`(\|\s*)(tojson|string)\b`)
	return jinja.Compile(tags.ReplaceAllStringFunc(source, func(tag string) string { return filters.ReplaceAllString(tag, "${1}python_$2") }))
}

// renderer returns a function that renders conversations with these tools. It is for one goroutine.
func (t *template) renderer(tools []trajectory.Tool) func([]trajectory.Message) (string, error) {
	compiled, variables := t.usual, maps.Clone(t.variables)
	var unreadable error
	if variables["tools"] = jinja.None(); len(tools) > 0 {
		var data []byte
		if data, unreadable = jsontext.Marshal(tools); unreadable == nil {
			compiled, variables["tools"] = t.withTools, fromJSON(string(data))
		}
	}
	calls := callValues{}
	return func(messages []trajectory.Message) (rendered string, err error) {
		defer func() { // the engine panics at a value of a type that it did not expect
			if cause := recover(); cause != nil {
				err = fmt.Errorf("%v", cause)
			}
			if err != nil {
				err = fmt.Errorf("the chat template refuses the conversation: %w", err)
			}
		}()
		variables["messages"] = calls.conversation(messages)
		rendered, err = compiled.RenderValues(variables)
		return rendered, errors.Join(unreadable, err)
	}
}

// callValues remembers calls as a template sees them, to parse their arguments once.
type callValues map[trajectory.ToolCall]jinja.Value

func (c callValues) conversation(messages []trajectory.Message) jinja.Value {
	list, names := make([]jinja.Value, len(messages)), map[string]string{}
	for i, m := range messages {
		list[i] = object("role", string(m.Role), "content", m.Content)
		fields := list[i].AsDict()
		if m.Reasoning != "" {
			fields.Set("reasoning_content", jinja.NewString(m.Reasoning))
		}
		var calls []jinja.Value
		for _, call := range m.ToolCalls {
			calls, names[call.ID] = append(calls, c.call(call)), call.Function.Name
		}
		if calls != nil {
			fields.Set("tool_calls", jinja.NewList(calls))
		}
		if m.Role == trajectory.RoleTool {
			fields.Set("tool_call_id", jinja.NewString(m.ToolCallID))
			fields.Set("name", jinja.NewString(names[m.ToolCallID]))
		}
	}
	return jinja.NewList(list)
}

// call gives arguments as an object. Any that are not one stay the text that they were.
func (c callValues) call(call trajectory.ToolCall) jinja.Value {
	if value, ok := c[call]; ok {
		return value
	}
	arguments := fromJSON(cmp.Or(call.Function.Arguments, "{}"))
	if !arguments.IsDict() {
		arguments = jinja.NewString(call.Function.Arguments)
	}
	value, function := object("id", call.ID, "type", "function"), object("name", call.Function.Name)
	function.AsDict().Set("arguments", arguments)
	value.AsDict().Set("function", function)
	c[call] = value
	return value
}

// object takes keys and values by turns.
func object(pairs ...string) jinja.Value {
	value := jinja.NewDict()
	for i := 0; i < len(pairs); i += 2 {
		value.AsDict().Set(pairs[i], jinja.NewString(pairs[i+1]))
	}
	return value
}
