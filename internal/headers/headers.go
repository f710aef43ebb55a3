// Package headers reads the HTTP headers that a job gives. A job is stored with its
// run, so a secret is written as ${NAME}, and comes from the environment.
package headers

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

// ErrUnset is wrapped by the error for a variable that is not set.
var ErrUnset = errors.New("which is not set")

// Expand returns the headers to send, and the secrets that went into them. An error
// starts with "headers", and shows no value, as one may be a key.
func Expand(given map[string]string) (expanded map[string]string, secrets []string, err error) {
	expanded = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if regexp.MustCompile(`(?i)auth|key|token|secret|cookie`).MatchString(name) && !strings.Contains(given[name], "${") {
			return nil, nil, fmt.Errorf("headers.%s would be stored with the run: put it in a variable, and write ${NAME} here", name)
		}
		references := regexp.MustCompile(`\$\{\w+\}`)
		if len(references.FindAllString(given[name], -1)) != strings.Count(given[name], "${") {
			return nil, nil, fmt.Errorf("headers.%s has a ${ that names no variable: write ${NAME}, in letters, digits and _", name)
		}
		expanded[name] = references.ReplaceAllStringFunc(given[name], func(reference string) string {
			secret := strings.TrimSpace(os.Getenv(reference[2 : len(reference)-1]))
			if secrets = append(secrets, secret); secret == "" {
				err = fmt.Errorf("headers.%s needs %s, %w: export it", name, reference, ErrUnset)
			}
			return secret
		})
		if !regexp.MustCompile(`^[\w-]+$`).MatchString(name) || strings.ContainsAny(expanded[name], "\r\n\x00") {
			return nil, nil, errors.New("headers has a name or a value that HTTP does not allow")
		}
	}
	return expanded, secrets, err
}
