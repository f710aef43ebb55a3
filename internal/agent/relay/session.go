package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/env"
	"github.com/volley/volley/trajectory"
)

// maxRejections in a row end an episode. They are no turns and take none of its time, so nothing else would.
const maxRejections = 20

// errHalted answers a call after which the command may not go on. It is told nothing, as it is about to be killed.
var errHalted = errors.New("the episode is over")

// session makes the calls of one run of an Agent, within its limits.
type session struct {
	*Agent
	ctx    context.Context // the attempt's: a reply that is being paid for outlives the client that asked
	halted chan struct{}   // closed when the command must be killed
	calls  sync.WaitGroup

	mu      sync.Mutex
	record  *trajectory.Record
	history *history
	clock   *clock
	memo    *model.Memo // nil while a call has it
	turns   int         // with those under way
	closed  bool        // to new calls

	stop          trajectory.StopReason
	failure       error
	last          model.Reply
	rejected      []trajectory.Rejection
	lastRejection model.Class // empty once a reply has followed
	rejections    int         // in a row
}

// newSession starts the agent's clock.
func newSession(ctx context.Context, a *Agent, record *trajectory.Record) *session {
	s := &session{Agent: a, ctx: ctx, halted: make(chan struct{}), record: record, history: newHistory(record), memo: &model.Memo{}}
	s.clock = startClock(a.Timeout, func() { s.halt(trajectory.StopTimeout) })
	return s
}

func (s *session) warn(line string) {
	if s.Warn != nil {
		s.Warn(line)
	}
}

func (s *session) halt(reason trajectory.StopReason) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.haltLocked(reason)
}

func (s *session) haltLocked(reason trajectory.StopReason) {
	if !s.closed && reason != "" {
		s.closed, s.stop = true, reason
		close(s.halted)
	}
}

// lost takes the end of the listener. Without an error, something inside has killed it.
func (s *session) lost(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed && !errors.Is(err, env.ErrWrecked) {
		s.failure = err
	}
	s.haltLocked(trajectory.StopSandbox)
}

// close follows the end of the command. It waits for the calls that are under way.
func (s *session) close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.calls.Wait()
	s.clock.pause()
}

// limit returns the limit that forbids another turn, if one does.
func (s *session) limit() trajectory.StopReason {
	switch used := s.record.Usage; {
	case s.clock.out():
		return trajectory.StopTimeout
	case s.TokenLimit > 0 && used.InputTokens+used.OutputTokens >= s.TokenLimit:
		return trajectory.StopTokenLimit
	case s.CostLimit > 0 && used.CostUSD != nil && *used.CostUSD >= s.CostLimit:
		return trajectory.StopCostLimit
	case s.MaxTurns > 0 && s.turns >= s.MaxTurns:
		return trajectory.StopMaxTurns
	}
	return ""
}

// complete answers a request. Its error is errHalted, or a [*model.Error] that the agent may deal with.
func (s *session) complete(request model.Request) (model.Reply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	asked := s.history.match(request.Messages)
	if s.haltLocked(s.limit()); s.closed {
		s.history.unanswered = asked
		return model.Reply{}, errHalted
	}
	request.Messages, request.Session, request.Sample = asked.messages, s.record.ID, s.record.Sample
	request.Memo, s.memo = s.memo, nil
	s.turns++
	s.calls.Add(1)
	defer s.calls.Done()
	began, start := s.clock.pause(), time.Now()

	s.mu.Unlock()
	reply, err := s.generate(request)
	s.mu.Lock()

	took := time.Duration(reply.Seconds * float64(time.Second))
	s.clock.resume(began + took)
	if s.memo = cmp.Or(request.Memo, s.memo); err != nil {
		s.turns, s.history.unanswered = s.turns-1, asked
		return model.Reply{}, s.failed(err, len(request.Messages))
	}
	reply.Message = s.history.add(asked, request.Tools, reply)
	s.last, s.lastRejection, s.rejections = reply, "", 0
	if left, waited := s.closed && s.stop == "", reply.Retries > 0 || time.Since(start)-took > time.Second; left && waited {
		s.failure = cmp.Or[error](s.failure, &model.Error{Class: model.Overload, Message: "the agent ended while its call was held up by retries or pacing"})
	}
	if s.clock.out() {
		s.haltLocked(trajectory.StopTimeout)
		return model.Reply{}, errHalted
	}
	return reply, nil
}

// generate makes a panic the episode's error, as no caller is on this goroutine to do so.
func (s *session) generate(request model.Request) (_ model.Reply, err error) {
	defer func() {
		if problem := recover(); problem != nil {
			err = fmt.Errorf("panic: %v\n%s", problem, debug.Stack())
		}
	}()
	return s.Model.Generate(s.ctx, request)
}

// failed tells what is the agent's own doing from what is a failure, of which it must not hear.
func (s *session) failed(err error, messages int) error {
	if spent, ok := errors.AsType[outOfReplies](err); ok {
		s.haltLocked(spent.stop)
		return errHalted
	}
	class, stop := model.ClassOf(err), trajectory.StopContext
	if class == model.ContentPolicy {
		stop = trajectory.StopFiltered
	} else if class != model.ContextOverflow {
		s.failure = cmp.Or(s.failure, err)
		s.haltLocked(trajectory.StopError)
		return errHalted
	}
	s.rejected = append(s.rejected, trajectory.Rejection{After: len(s.record.Steps), Messages: messages, Reason: stop})
	if s.lastRejection, s.rejections = class, s.rejections+1; s.rejections >= maxRejections {
		s.haltLocked(stop)
		return errHalted
	}
	return err
}
