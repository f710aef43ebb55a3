package serve

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/datasets"
	"github.com/volley/volley/internal/expr"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/runner/internal/part"
	"github.com/volley/volley/trajectory"
)

// session is a client that takes the model's place: what the loop would ask a model, it observes, and its action is the reply.
type session struct {
	*server
	game  *game // nil between episodes
	state struct {
		EpisodeID *string `json:"episode_id"`
		StepCount int     `json:"step_count"`
		TaskID    string  `json:"task_id"`
	}
}

type game struct {
	asks    chan model.Request
	replies chan model.Reply
	ended   chan *trajectory.Record
	cancel  context.CancelCauseFunc
	seen    int // messages that the client has had, or wrote
}

type observed struct {
	Observation struct {
		TaskID     string                      `json:"task_id"`
		Messages   []trajectory.Message        `json:"messages"`
		Tools      []trajectory.Tool           `json:"tools,omitempty"`
		StopReason trajectory.StopReason       `json:"stop_reason,omitempty"`
		Truncated  bool                        `json:"truncated"`
		Scores     map[string]trajectory.Score `json:"scores,omitempty"`
	} `json:"observation"`
	Reward *float64 `json:"reward"`
	Done   bool     `json:"done"`
}

func (g *game) Generate(ctx context.Context, request model.Request) (model.Reply, error) {
	select {
	case g.asks <- request:
	case <-ctx.Done():
	}
	select {
	case reply := <-g.replies:
		return reply, nil
	case <-ctx.Done():
		return model.Reply{}, ctx.Err()
	}
}

func (e *session) reset(ctx context.Context, data json.RawMessage) (*observed, error) {
	var request struct {
		choice
		Seed      *int64  `json:"seed"`
		EpisodeID *string `json:"episode_id"`
	}
	if err := decodeStrictly(data, &request); err != nil {
		return nil, invalid(err)
	}
	task, err := e.pick(request.choice, request.Seed)
	if err != nil {
		return nil, invalid(err)
	}
	if e.game != nil {
		e.game.cancel(errHungUp)
		<-e.game.ended
		e.game = nil
	}
	g := &game{asks: make(chan model.Request, 1), replies: make(chan model.Reply, 1), ended: make(chan *trajectory.Record, 1)}
	rollout := part.Rollout{Task: task, Group: newGroupID(), Model: g}
	if err := e.begin(ctx, g, rollout); err != nil {
		return nil, err
	}
	e.game, e.state.TaskID, e.state.StepCount = g, task.ID, 0
	e.state.EpisodeID = cmp.Or(request.EpisodeID, new(e.EpisodeID(task.ID, rollout.Group, 0)))
	return e.observe()
}

// pick returns the task that is named, or else the one that the seed counts to, or else the next that nobody has had.
func (s *server) pick(c choice, seed *int64) (*datasets.Task, error) {
	if c.inline() || c.TaskID != nil || s.Tasks() == 0 {
		return s.taskOf(c)
	}
	if seed == nil {
		seed = new(s.picked.Add(1) - 1)
	}
	return s.TaskAt(int(uint64(*seed) % uint64(s.Tasks())))
}

func (s *server) begin(ctx context.Context, g *game, rollout part.Rollout) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return errStopping
	}
	if !s.places.TryAcquire(1) {
		return &envError{fmt.Sprintf("all %d places are taken: try again, or raise the job's concurrency", s.Job().Concurrency), "CAPACITY_REACHED"}
	}
	ctx, g.cancel = context.WithCancelCause(ctx)
	s.work.Go(func() {
		defer g.cancel(nil)
		g.ended <- s.roll(ctx, rollout, func() {})
	})
	return nil
}

// action is an assistant's message. A call may be in OpenAI's shape, or just a name and arguments.
type action struct {
	Role      string `json:"role"`
	Content   string `json:"content"`
	Reasoning string `json:"reasoning_content"`
	ToolCalls []struct {
		ID       string   `json:"id"`
		Type     string   `json:"type"`
		Function function `json:"function"`
		function
	} `json:"tool_calls"`
	Metadata json.RawMessage `json:"metadata"` // OpenEnv's typed actions all have it
}

type function struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

func (e *session) step(data json.RawMessage) (*observed, error) {
	var a action
	if err := decodeStrictly(data, &a); err != nil {
		return nil, invalid(fmt.Errorf("%w: an action has content, tool_calls or both", err))
	}
	if e.game == nil {
		return nil, &envError{"no episode is under way: reset first", "SESSION_ERROR"}
	}
	reply := model.Reply{Model: "client", Finish: model.FinishStop}
	reply.Message = trajectory.Message{Role: trajectory.RoleAssistant, Content: text.Valid(a.Content), Reasoning: text.Valid(a.Reasoning)}
	for _, call := range a.ToolCalls {
		name, arguments := cmp.Or(call.Function.Name, call.Name), cmp.Or(expr.Text(call.Function.Arguments), expr.Text(call.Arguments))
		reply.Finish, reply.Message.ToolCalls = model.FinishToolCalls, append(reply.Message.ToolCalls, trajectory.NewToolCall(call.ID, name, text.Valid(arguments)))
	}
	e.game.replies <- reply
	e.game.seen++
	e.state.StepCount++
	return e.observe()
}

// observe waits until the loop asks again or ends. A fault is an error, and never a reward.
func (e *session) observe() (*observed, error) {
	o, g := &observed{}, e.game
	var messages []trajectory.Message
	select {
	case request := <-g.asks:
		if messages = request.Messages; g.seen == 0 {
			o.Observation.Tools = request.Tools
		}
	case record := <-g.ended:
		if e.game = nil; record == nil {
			return nil, errStopping
		} else if record.Error != nil {
			return nil, errors.New("the episode failed, and has no reward. " + record.Error.Source + ": " + record.Error.Message)
		}
		messages, o.Reward, o.Done = record.Messages, record.Reward, true
		o.Observation.StopReason, o.Observation.Truncated, o.Observation.Scores = record.StopReason, record.Status == trajectory.StatusTruncated, record.Scores
	}
	o.Observation.TaskID, o.Observation.Messages = e.state.TaskID, append([]trajectory.Message{}, messages[min(g.seen, len(messages)):]...)
	g.seen = len(messages)
	return o, nil
}
