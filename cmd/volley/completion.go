package main

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/spf13/cobra"

	"github.com/volley/volley/configs"
	"github.com/volley/volley/runner"
)

// addCompletion adds the command that prints a shell's script, and what that script offers beyond names of commands and flags.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch _, arguments, _ := strings.Cut(cmd.Use, " "); {
		case cmd.Name() == "completion":
			cmd.Short, cmd.Example = "Print the completion script for bash, zsh, fish or PowerShell", "  volley completion bash >~/.local/share/bash-completion/completions/volley"
		case cmd.Name() == "init":
			cmd.ValidArgsFunction = offer(exampleNames)
		case strings.Contains(arguments, "JOB"):
			cmd.ValidArgsFunction = cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt)
		}
		// Each fails only where a command lacks the flag.
		_ = cmd.RegisterFlagCompletionFunc("set", completeSetting)
		_ = cmd.RegisterFlagCompletionFunc("scorer", offer(func() []string { return jobKeys()["scorers.0.kind"] }))
		for flag, key := range map[string]string{"agent": "agent.kind", "sandbox": "sandbox.kind", "provider": "model.provider"} {
			_ = cmd.RegisterFlagCompletionFunc(flag, offer(func() []string { return jobKeys()[key] }))
		}
	}
}

func offer(choices func() []string) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		return choices(), cobra.ShellCompDirectiveNoFileComp
	}
}

// addFormat adds the flag --format, whose default is what format holds, or else the first of the formats.
func addFormat(cmd *cobra.Command, format *string, formats ...string) {
	cmd.Flags().StringVar(format, "format", cmp.Or(*format, formats[0]), "one of: "+strings.Join(formats, ", "))
	_ = cmd.RegisterFlagCompletionFunc("format", offer(func() []string { return formats })) // the flag is there
}

func exampleNames() (names []string) {
	for _, example := range configs.Examples() {
		names = append(names, cobra.CompletionWithDesc(example.Name, example.About))
	}
	return names
}

func completeSetting(*cobra.Command, []string, string) (settings []string, _ cobra.ShellCompDirective) {
	for _, key := range slices.Sorted(maps.Keys(jobKeys())) {
		settings = append(settings, key+"=")
	}
	return settings, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

// jobKeys returns each key of a job as --set takes it, with its choices if it has any. A list is shown by its first item.
func jobKeys() map[string][]string {
	var root jsonschema.Schema
	_ = json.Unmarshal(runner.JobSchema(), &root) // the same library wrote it
	keys := map[string][]string{}
	var walk func(s *jsonschema.Schema, key string)
	walk = func(s *jsonschema.Schema, key string) {
		if s.Ref != "" {
			s = root.Defs[strings.TrimPrefix(s.Ref, "#/$defs/")]
		}
		keys[key] = nil
		for _, choice := range s.Enum {
			if name, ok := choice.(string); ok {
				keys[key] = append(keys[key], name)
			}
		}
		for name, inner := range s.Properties {
			if name != "fallback" || key == "model" { // only the job's own model falls back
				walk(inner, key+"."+name)
			}
		}
		if s.Items != nil && (s.Items.Properties != nil || s.Items.Ref != "" || s.Items.Enum != nil) {
			walk(s.Items, key+".0")
		}
	}
	for name, s := range root.Properties {
		walk(s, name)
	}
	return keys
}
