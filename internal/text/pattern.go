package text

import (
	"regexp"
	"sync"
)

// Pattern returns a regular expression that is compiled at its first use, and so costs nothing at start-up.
func Pattern(source string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
}
