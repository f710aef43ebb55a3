package model

import (
	"errors"
	"fmt"
	"time"

	"github.com/volley/volley/trajectory"
)

// Class is a kind of failure. Each has one reaction.
type Class string

// The classes.
const (
	RateLimit       Class = "rate limit"       // retried, with fewer calls at once
	Overload        Class = "overload"         // retried
	Server          Class = "server error"     // retried; transport failures and broken streams too
	Auth            Class = "bad key"          // stops the run
	Billing         Class = "out of quota"     // stops the run
	UnknownModel    Class = "unknown model"    // stops the run
	NoTokens        Class = "no token ids"     // stops the run
	Down            Class = "endpoint down"    // stops the run; a wrapper's verdict on many failures
	ContextOverflow Class = "context overflow" // compacted, or else the agent's limit
	ContentPolicy   Class = "content policy"   // the agent's ending
	BadRequest      Class = "bad request"      // the attempt's error; the last reply is asked for again
	Unusable        Class = "unusable reply"   // the attempt's error; a judge or a summariser did not do as asked, or ids do not add up
)

// Transient reports whether the same request may work if it is sent again.
func (c Class) Transient() bool { return c == RateLimit || c == Overload || c == Server }

// Fatal reports whether every other request would fail too.
func (c Class) Fatal() bool {
	return c == Auth || c == Billing || c == UnknownModel || c == NoTokens || c == Down
}

// Error is a failure of a provider.
type Error struct {
	Class      Class
	Status     int // HTTP's, if that is how it was said
	Message    string
	RetryAfter time.Duration // as the server asked
	// NoAPI means that nothing at the address answered as a model server would.
	NoAPI bool
	// Wasted is what the server reported for the tries that failed.
	Wasted trajectory.Usage
}

// waste adds up the tries that a wrapper has seen fail, so that what they cost is not lost.
type waste struct {
	usage trajectory.Usage
	tries int
}

// cutShort is an error that is not the provider's, such as an interruption, after tries that were paid for.
type cutShort struct {
	error
	wasted trajectory.Usage
}

func (c *cutShort) Unwrap() error { return c.error }

// wastedBy returns what was paid for the tries that ended in err.
func wastedBy(err error) trajectory.Usage {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Wasted
	}
	if cut, ok := errors.AsType[*cutShort](err); ok {
		return cut.wasted
	}
	return trajectory.Usage{}
}

// absorb counts what err cost. It returns err if that is a provider's failure, and else nil.
func (w *waste) absorb(err error) *Error {
	if err == nil {
		return nil
	}
	failure, ok := errors.AsType[*Error](err)
	if w.usage = w.usage.Add(wastedBy(err)); ok {
		w.tries++
	}
	return failure
}

// settle hands on the last try's result, with all that was absorbed.
func (w *waste) settle(reply Reply, err error) (Reply, error) {
	if err == nil {
		reply.Wasted, reply.Retries = reply.Wasted.Add(w.usage), reply.Retries+w.tries
	} else if failure, ok := errors.AsType[*Error](err); ok {
		failure.Wasted = w.usage
	} else if w.usage != (trajectory.Usage{}) {
		err = &cutShort{err, w.usage}
	}
	return reply, err
}

func (e *Error) Error() string {
	if e.Status >= 300 {
		return fmt.Sprintf("%s (HTTP %d): %s", e.Class, e.Status, e.Message)
	}
	return fmt.Sprintf("%s: %s", e.Class, e.Message)
}

// NoAPI reports whether err says that no model server is at the address.
func NoAPI(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.NoAPI
}

// ClassOf returns the class of a provider's failure, and "" for any other error.
func ClassOf(err error) Class {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Class
	}
	return ""
}
