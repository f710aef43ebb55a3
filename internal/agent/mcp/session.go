package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/env"
	"github.com/volley/volley/internal/headers"
	"github.com/volley/volley/internal/redact"
	"github.com/volley/volley/internal/text"
)

// ErrServer means that a server hung, died or broke the protocol, and that the agent is not known to be the cause.
var ErrServer = errors.New("the MCP server")

// Place is what one episode gives its server.
type Place struct {
	Sandbox   *env.Sandbox // where its command runs; nil for a URL
	MaxOutput int          // about how many bytes of a result are kept
	// Exposed reports whether the agent has run code of its own in that sandbox. It may be nil.
	Exposed func() bool
}

// A Session is one episode's connection to a server. It is safe for concurrent use.
type Session struct {
	server  Server
	place   Place
	process *env.Process // nil for a URL
	client  *sdk.ClientSession
	hangUp  func() // ends the process, or every request
	secrets []string
	tools   []agent.Tool
	gaveUp  atomic.Bool // it has failed, so its end is no longer the agent's doing
}

// Open starts or reaches a server that has passed Check, and lists its tools. The caller must Close the session.
func Open(ctx context.Context, s Server, place Place) (*Session, error) {
	s.Timeout, place.MaxOutput = cmp.Or(s.Timeout, time.Minute), cmp.Or(place.MaxOutput, 32<<10)
	session := &Session{server: s, place: place}
	transport, err := session.reach(ctx)
	if err != nil {
		return nil, err
	}
	var listed []*sdk.Tool
	err = session.within(ctx, func(ctx context.Context) (err error) {
		client := sdk.NewClient(&sdk.Implementation{Name: "volley", Version: "1"}, &sdk.ClientOptions{Capabilities: &sdk.ClientCapabilities{}})
		if session.client, err = client.Connect(ctx, transport, nil); err == nil {
			listed, err = session.list(ctx)
		}
		return err
	})
	if err != nil {
		err = session.failure(ctx, "did not start", err)
	} else if err = session.offer(listed); err != nil {
		err = fmt.Errorf("%w %s %w", ErrServer, s.Name, err)
	}
	if err != nil {
		session.Close()
		return nil, err
	}
	return session, nil
}

func (s *Session) reach(ctx context.Context) (_ sdk.Transport, err error) {
	if s.server.URL == "" {
		if s.process, err = s.place.Sandbox.Spawn(ctx, env.Command{Script: s.server.Run, Dir: s.server.Dir, Env: s.server.Env}); err != nil {
			return nil, err
		}
		s.hangUp = func() { _ = s.process.Close() } // it never fails
		return overStdio(s.process), nil
	}
	expanded, secrets, err := headers.Expand(s.server.Headers)
	if err != nil {
		return nil, err
	}
	ctx, s.hangUp = context.WithCancel(context.WithoutCancel(ctx))
	s.secrets = secrets
	return overHTTP(ctx, s.server.URL, expanded), nil
}

// Tools returns those that the filters leave, by name.
func (s *Session) Tools() []agent.Tool { return s.tools }

// Close ends the session, and returns once its process and that one's children are gone.
func (s *Session) Close() {
	if s.process != nil {
		s.hangUp()
	}
	if s.client != nil {
		_ = s.client.Close() // it tells a URL that the session is over, which may fail at no cost
	}
	s.hangUp()
}

var errSilent = errors.New("no answer came")

// within gives up on a server that takes too long, even one that has stopped reading.
func (s *Session) within(ctx context.Context, exchange func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, s.server.Timeout)
	defer cancel()
	defer context.AfterFunc(limited, func() {
		if s.process != nil || ctx.Err() == nil {
			s.hangUp()
		}
	})()
	err := exchange(limited)
	if err != nil && limited.Err() != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("%w in %v (its timeout)", errSilent, s.server.Timeout))
	}
	return err
}

// refusal returns the error that a working server gave as its answer, or nil.
func refusal(err error) *jsonrpc.Error {
	answer, ok := errors.AsType[*jsonrpc.Error](err)
	// The SDK has these codes for a connection that is closing, and for an HTTP request that failed.
	lost := slices.ContainsFunc([]int64{-32003, -32004, -32005}, func(code int64) bool { return errors.Is(err, &jsonrpc.Error{Code: code}) })
	if !ok || lost && answer.Code != jsonrpc.CodeInvalidParams {
		return nil
	}
	return answer
}

// killed looks, before a call, whether the agent has ended the server since the last one. It takes a server to have been
// killed only if the agent could do so, and if it ended as one does at a signal. Any other end is the server's own failure.
func (s *Session) killed(ctx context.Context) (bool, error) {
	if s.place.Exposed == nil || !s.place.Exposed() {
		return false, nil
	}
	err := s.within(ctx, func(ctx context.Context) error { return s.client.Ping(ctx, nil) })
	if err == nil || refusal(err) != nil {
		return false, nil //nolint:nilerr // any answer shows that it lives
	}
	const handled, hangUp, interrupt, kill, terminate = 0, 129, 130, 137, 143
	ended, gone := s.ending(ctx)
	if !gone || errors.Is(err, errSilent) || s.gaveUp.Load() || !slices.Contains([]int{handled, hangUp, interrupt, kill, terminate}, ended.ExitCode) {
		return false, s.failure(ctx, "stopped working", err)
	}
	_, err = s.place.Sandbox.Run(ctx, env.Command{Script: ":"}) // the loss of the sandbox looks the same
	return true, err
}

// ending gives a process whose stream has broken a moment to exit.
func (s *Session) ending(ctx context.Context) (env.Result, bool) {
	if s.process == nil {
		return env.Result{}, false
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	ended, err := s.process.Wait(ctx)
	return ended, err == nil
}

// failure says all that is known of why an exchange failed.
func (s *Session) failure(ctx context.Context, what string, cause error) error {
	s.gaveUp.Store(true)
	why := text.Line(s.mask(cause.Error()), 400)
	if refusal(cause) == nil && !errors.Is(cause, errTooLong) {
		ended, gone := s.ending(ctx)
		if gone && !errors.Is(cause, errSilent) {
			why = fmt.Sprint("it ended with exit ", ended.ExitCode)
		}
		if said := text.Tail(strings.TrimSpace(ended.Output), 1000); said != "" {
			why += ", and it said: " + said
		}
	}
	return cmp.Or(ctx.Err(), fmt.Errorf("%w %s %s: %s", ErrServer, s.server.Name, what, why))
}

// mask covers the keys in the headers, which a server may repeat.
func (s *Session) mask(said string) string {
	for _, secret := range s.secrets {
		if len(secret) >= 8 { // a shorter one would turn up by chance
			said = strings.ReplaceAll(said, secret, redact.Mask)
		}
	}
	return said
}
