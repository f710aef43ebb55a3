package ui

import (
	"strings"

	"github.com/volley/volley/internal/shquote"
)

// Word quotes s for a command that a person will copy, if it needs that.
func Word(s string) string {
	if s != "" && strings.Trim(s, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./-=,") == "" {
		return s
	}
	return shquote.Word(s)
}
