package runner

import (
	"fmt"

	"github.com/docker/go-units"
	"go.yaml.in/yaml/v4"

	"github.com/volley/volley/internal/strictyaml"
)

// Size is a number of bytes, written like 512MiB. Every unit is a power of 1024.
type Size int64

// UnmarshalYAML implements [yaml.Unmarshaler].
func (s *Size) UnmarshalYAML(node *yaml.Node) error {
	n, err := units.RAMInBytes(node.Value)
	if err != nil {
		return fmt.Errorf("%q is not a size such as 512MiB or 2GiB", node.Value)
	}
	*s = Size(n)
	return nil
}

// MarshalYAML implements [yaml.Marshaler].
func (s Size) MarshalYAML() (any, error) {
	short := units.BytesSize(float64(s))
	if n, err := units.RAMInBytes(short); err == nil && n == int64(s) {
		return short, nil
	}
	return int64(s), nil
}

// JSON is the text of a JSON value, which a job file gives as YAML. Empty means null.
type JSON string

// UnmarshalYAML implements [yaml.Unmarshaler].
func (j *JSON) UnmarshalYAML(node *yaml.Node) error {
	raw, err := strictyaml.JSON(node)
	*j = JSON(raw)
	return err
}

// MarshalYAML implements [yaml.Marshaler].
func (j JSON) MarshalYAML() (any, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(j), &document); err != nil || len(document.Content) == 0 {
		return nil, err
	}
	return document.Content[0], nil
}
