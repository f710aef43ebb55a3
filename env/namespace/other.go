//go:build !linux

package namespace

import (
	"context"
	"errors"

	"github.com/volley/volley/env"
)

// Main does nothing on this system.
func Main() {}

// Start implements [env.Backend]. It always fails on this system.
func (Backend) Start(context.Context, env.Spec) (env.Instance, error) {
	return nil, errors.New("namespace sandboxes need Linux")
}
