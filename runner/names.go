package runner

import "github.com/volley/volley/runner/internal/part"

// The names by which the rest of this package knows the parts. They are not for callers.
type (
	Service = service
	Rollout = rolloutRequest
	Trust   = trust
	Remote  = part.Remote
)
