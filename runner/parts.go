package runner

import "github.com/volley/volley/runner/internal/part"

// Parts is how packages serve and cluster reach into a run. What it returns is internal, and may change in any release.
func Parts(options Options) part.Opener[Job, Summary] { return opener{options} }

type opener struct{ options Options }
