package scoring

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"strings"
)

// outcome is how a test ended, from worst to best.
type outcome int

const (
	failed outcome = iota
	skipped
	passed // or failed as it was expected to
)

// outcomes has each test of a report by its dotted name.
type outcomes map[string]outcome

func readJUnit(report []byte) (outcomes, error) {
	all := outcomes{}
	for decoder := xml.NewDecoder(bytes.NewReader(report)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, err
		}
		start, ok := token.(xml.StartElement)
		if !ok || start.Name.Local != "testcase" {
			continue
		}
		var test struct {
			Class   string    `xml:"classname,attr"`
			Name    string    `xml:"name,attr"`
			Failure *struct{} `xml:"failure"`
			Error   *struct{} `xml:"error"`
			Skipped *struct {
				Type    string `xml:"type,attr"`
				Message string `xml:"message,attr"`
			} `xml:"skipped"`
		}
		if err := decoder.DecodeElement(&test, &start); err != nil {
			return nil, err
		}
		name, result := test.Class+"."+test.Name, passed
		if test.Failure != nil || test.Error != nil {
			result = failed
		} else if test.Skipped != nil && test.Skipped.Type != "pytest.xfail" && test.Skipped.Message != "expected test failure" {
			result = skipped
		}
		if earlier, twice := all[name]; twice { // its teardown is reported apart
			result = min(result, earlier)
		}
		all[name] = result
	}
}

// of returns the outcome of the test with a pytest id. An id that was cut short at a
// space stands for every test that it starts.
func (o outcomes) of(id string) outcome {
	path, parameters, hasParameters := strings.Cut(id, "[")
	file, rest, _ := strings.Cut(strings.ReplaceAll(path, "::()", ""), "::")
	name := strings.ReplaceAll(strings.TrimSuffix(file, ".py"), "/", ".") + "." + strings.ReplaceAll(rest, "::", ".")
	if hasParameters {
		name += "[" + parameters
	}
	result, found := o[name]
	if found || !hasParameters {
		return result
	}
	name += " "
	for other, its := range o {
		if strings.HasPrefix(other, name) && (!found || its < result) {
			result, found = its, true
		}
	}
	return result
}
