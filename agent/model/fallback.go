package model

import (
	"context"
	"fmt"
	"sync/atomic"
)

// Fallback asks each model in turn until one answers, and marks a reply that is not
// the first's. A failure that is about the request, not the provider, is not passed on.
// A model whose key, quota or name is refused is not asked again. log hears the first
// time that each is passed over.
func Fallback(models []Model, log func(string)) Model {
	last := len(models) - 1
	announced, refused := make([]atomic.Bool, last), make([]atomic.Bool, last)
	return Func(func(ctx context.Context, request Request) (Reply, error) {
		var wasted waste
		for i := 0; ; i++ {
			if i < last && refused[i].Load() {
				continue
			}
			reply, err := models[i].Generate(ctx, request)
			failure := wasted.absorb(err)
			if i == last || failure == nil || !failure.Class.Transient() && !failure.Class.Fatal() {
				reply.Fallback = i > 0
				return wasted.settle(reply, err)
			}
			if failure.Class.Fatal() && failure.Class != Down {
				refused[i].Store(true)
			}
			if !announced[i].Swap(true) {
				log(fmt.Sprintf("falling back to model %d of %d: %v", i+2, len(models), failure))
			}
		}
	})
}
