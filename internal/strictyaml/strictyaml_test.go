package strictyaml

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"
)

type settings struct {
	Name   string            `yaml:"name,omitempty"`
	Count  int               `yaml:"count,omitempty"`
	Wait   time.Duration     `yaml:"wait,omitempty"`
	On     *bool             `yaml:"on,omitempty"`
	Labels map[string]string `yaml:"labels,omitempty"`
	Inner  []settings        `yaml:"inner,omitempty"`
}

// FuzzDecode sees that each error names its source, and that what is accepted can be stored and read again.
func FuzzDecode(f *testing.F) {
	f.Add("name: 007\ncount: 3\nwait: 1.5\ninner: [&a {on: true}, *a, {<<: *a}]", "inner.0.labels.a", "{{ b }}")
	f.Add("{labels: {a: null}}", "inner", "[{name: x}]")
	f.Fuzz(func(t *testing.T, source, key, value string) {
		var first, second settings
		d, err := Parse("source", []byte(source))
		if err == nil {
			err = d.Set(key, value, "source flag")
		}
		if err == nil {
			err = d.Decode(&first)
		}
		if err != nil {
			if !strings.HasPrefix(err.Error(), "source") {
				t.Errorf("the error names no place: %v", err)
			}
			return
		}
		stored, err := yaml.Marshal(first)
		if err == nil {
			d, err = Parse("stored", stored)
		}
		if err == nil {
			err = d.Decode(&second)
		}
		if again, _ := yaml.Marshal(second); err != nil || !reflect.DeepEqual(again, stored) {
			t.Errorf("%+v was stored as\n%s\nand read as %+v, %v", first, stored, second, err)
		}
	})
}
