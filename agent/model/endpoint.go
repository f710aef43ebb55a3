package model

import (
	"encoding/json"
	"time"
)

// Endpoint says where a model is served, and how to ask it. The API packages take one.
type Endpoint struct {
	Model   string
	BaseURL string
	Key     string // empty to send none
	Headers map[string]string

	// A call fails if the server is silent for IdleTimeout, or is not done after Timeout.
	// Zero means no limit.
	IdleTimeout, Timeout time.Duration

	// What is not set is left to the server.
	Temperature *float64
	TopP        *float64
	MaxTokens   int
	Seed        *int64
	// ExtraBody is laid over each request. A null takes a field out.
	ExtraBody map[string]json.RawMessage
}
