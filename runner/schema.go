package runner

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/volley/volley/datasets"
	"github.com/volley/volley/internal/strictyaml"
	"github.com/volley/volley/scoring"
)

// JobSchema returns a JSON Schema of the job file, for editors. It checks keys, types and
// the names of kinds. A job that fits it can still break a rule that [Run] checks.
func JobSchema() json.RawMessage {
	schema := strictyaml.Schema(NewJob(), strictyaml.Hints{
		Choices: map[string][]string{
			"agent.kind": agentKinds(), "agent.toolsets": Toolsets(), "scorers.kind": scoring.Kinds(),
			"sandbox.kind": sandboxKinds(), "sandbox.grading": gradings(),
			"model.provider": presetNames(), "model.api": {apiChat, apiResponses, apiAnthropic},
		},
		Shared: map[reflect.Type]string{reflect.TypeFor[ModelConfig](): "model"},
		Custom: map[reflect.Type]*jsonschema.Schema{
			reflect.TypeFor[Size]():             {Types: []string{"string", "number", "null"}, Description: "A size, such as 512MiB"},
			reflect.TypeFor[Shard]():            {Types: []string{"string", "null"}, Pattern: `^\d+/\d+$`},
			reflect.TypeFor[Names]():            {Types: []string{"string", "array", "null"}},
			reflect.TypeFor[Turns]():            {Types: []string{"string", "array", "null"}},
			reflect.TypeFor[Variants]():         {Types: []string{"object", "null"}, Description: "Named sets of job keys, such as {terse: {agent.system: Be brief.}}"},
			reflect.TypeFor[Sweep]():            {Types: []string{"object", "null"}, Description: "Job keys, each with a list of values"},
			reflect.TypeFor[datasets.Files]():   {Types: []string{"object", "string", "null"}},
			reflect.TypeFor[datasets.Shuffle](): {Types: []string{"boolean", "integer", "null"}, Description: "true, or a seed"},
			reflect.TypeFor[Distribution]():     {AnyOf: []*jsonschema.Schema{strictyaml.OneOf(slices.Sorted(maps.Keys(Distributions()))), {Type: "object"}}},
		},
	})
	schema.Title = "volley job"
	written, _ := json.MarshalIndent(schema, "", "  ") // it holds nothing that JSON cannot
	return append(written, '\n')
}
