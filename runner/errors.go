package runner

import (
	"errors"
	"fmt"
)

// ErrUnfinished means that a run or an export is not complete, and that the same
// command carries it on once the cause has gone. Any other error of this package,
// a context's aside, was found before anything was spent.
var ErrUnfinished = errors.New("unfinished")

func unfinished(cause error) error { return fmt.Errorf("%w: %w", ErrUnfinished, cause) }

// ErrGate means that all was done, and that what it showed is a failure: a flaw in a task, say.
var ErrGate = errors.New("failed")

func gate(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrGate, fmt.Sprintf(format, args...))
}
