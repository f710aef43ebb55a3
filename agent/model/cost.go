package model

import (
	"context"
	"errors"

	"github.com/volley/volley/trajectory"
)

// Prices are US dollars for a million tokens of each kind. Nil means not known.
type Prices struct {
	Input       *float64 `yaml:"input,omitempty"`
	Output      *float64 `yaml:"output,omitempty"`
	CachedInput *float64 `yaml:"cached_input,omitempty"`
	CacheWrite  *float64 `yaml:"cache_write,omitempty"`
}

// Cost returns what usage costs. If some of its tokens have no price, or the server
// counted none, it returns nil rather than a guess.
func (p Prices) Cost(usage trajectory.Usage) *float64 {
	if usage.InputTokens+usage.OutputTokens == 0 {
		return nil
	}
	total := 0.0
	for _, part := range []struct {
		tokens int64
		price  *float64
	}{
		{max(usage.InputTokens-usage.CachedTokens-usage.CacheWriteTokens, 0), p.Input},
		{usage.OutputTokens, p.Output}, {usage.CachedTokens, p.CachedInput}, {usage.CacheWriteTokens, p.CacheWrite},
	} {
		switch {
		case part.tokens == 0:
		case part.price == nil:
			return nil
		default:
			total += float64(part.tokens) * *part.price
		}
	}
	return new(total / 1e6)
}

// Priced gives a cost to each try for which the provider gave none of its own.
func Priced(next Model, prices Prices) Model {
	return Func(func(ctx context.Context, request Request) (Reply, error) {
		reply, err := next.Generate(ctx, request)
		usage := &reply.Usage
		if failure, ok := errors.AsType[*Error](err); ok {
			usage = &failure.Wasted
		}
		if usage.CostUSD == nil {
			usage.CostUSD = prices.Cost(*usage)
		}
		return reply, err
	})
}
