// Package users plays the user of a task that takes several turns. What it says is marked, and never trained on.
package users

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

const (
	endWord = "[END]"
	role    = `You play a person who is talking to an assistant. This is who you are and what you want:

%s

Write only that person's next message. Give a detail only when it is asked for or needed, and make none up.
When you have what you wanted, or the assistant cannot help any further, reply with %s alone.`
	// maxHeard bounds each message, so that no agent can outgrow the user's window with one.
	maxHeard = 8000
)

// Simulated is the user of one attempt. It says its Turns in order, or else what its Model says.
type Simulated struct {
	Turns []string

	Model        model.Model
	Instructions string
	MaxTurns     int // of the Model, with its answers to questions

	said int
	talk []trajectory.Message // as the user sees it: its own turns are the assistant's
}

// Speak implements [agent.User].
func (s *Simulated) Speak(ctx context.Context, record *trajectory.Record, answered bool) error {
	if !answered {
		return nil
	}
	words, err := s.replyTo(ctx, record, record.Output)
	if words != "" {
		record.Messages = append(record.Messages, trajectory.Message{Role: trajectory.RoleUser, Origin: trajectory.OriginUserSim, Content: words})
	}
	return err
}

// replyTo returns "" when the user has no more to say.
func (s *Simulated) replyTo(ctx context.Context, record *trajectory.Record, heard string) (string, error) {
	switch s.said++; {
	case s.said <= len(s.Turns):
		return s.Turns[s.said-1], nil
	case s.Model == nil || s.said > s.MaxTurns:
		return "", nil
	case s.talk == nil:
		s.talk = []trajectory.Message{
			{Role: trajectory.RoleSystem, Content: fmt.Sprintf(role, strings.TrimSpace(s.Instructions), endWord)},
			{Role: trajectory.RoleUser, Content: "How can I help?"}, {Role: trajectory.RoleAssistant, Content: text.Ends(promptOf(record), maxHeard)},
		}
	}
	if strings.TrimSpace(heard) == "" {
		heard = "(The assistant says nothing.)"
	}
	s.talk = append(s.talk, trajectory.Message{Role: trajectory.RoleUser, Content: text.Ends(heard, maxHeard)})
	reply, err := s.Model.Generate(ctx, model.Request{Messages: s.talk, Session: record.ID + "/user", Sample: record.Sample})
	if model.ClassOf(err) == model.ContextOverflow { // the loop would take it for the agent's own limit
		return "", &model.Error{Class: model.BadRequest, Message: "the conversation outgrew the simulated user's window: lower agent.user.max_turns"}
	} else if err != nil {
		return "", fmt.Errorf("the simulated user: %w", err)
	}
	step := reply.Step(trajectory.StepUser, trajectory.View{Context: []trajectory.Span{}})
	step.Message, step.Reply = -1, reply.Message.Content
	record.Steps, s.talk = append(record.Steps, step), append(s.talk, trajectory.Message{Role: trajectory.RoleAssistant, Content: step.Reply})
	if strings.Contains(step.Reply, endWord) {
		s.said = s.MaxTurns
		return "", nil
	}
	return strings.TrimSpace(step.Reply), nil
}

func promptOf(record *trajectory.Record) (prompt string) {
	for _, m := range record.Messages {
		if m.Role == trajectory.RoleUser && m.Origin == "" {
			prompt = m.Content
		}
	}
	return prompt
}

// Clarify returns the tool by which the agent asks this user a question.
func (s *Simulated) Clarify() agent.Tool { return clarify{s} }

type clarify struct{ user *Simulated }

func (clarify) Spec() trajectory.Tool {
	return trajectory.Tool{Type: "function", Function: trajectory.Function{
		Name: "clarify", Description: "Ask the user a question, when you cannot go on without the answer.",
		Parameters: json.RawMessage(`{"type":"object","properties":{"question":{"type":"string"},` +
			`"choices":{"type":"array","items":{"type":"string"},"description":"Answers to offer."}},"required":["question"]}`),
	}}
}

func (c clarify) Call(ctx context.Context, arguments json.RawMessage) (_ string, err error) {
	a, ok := readQuestion(arguments)
	if !ok {
		return agent.Problem("give question as text, and any choices as a list of texts"), nil
	}
	var answer string
	caller := agent.CallerOf(ctx)
	caller.OffClock(func() {
		answer, err = c.user.replyTo(ctx, caller.Record(), strings.Join(append([]string{a.Question}, a.Choices...), "\n- "))
	})
	if answer == "" {
		return agent.Problem("the user does not answer: go on as you think best"), err
	}
	return `{"user_response":` + jsontext.String(answer) + "}", nil
}

type askedQuestion struct {
	Question string
	Choices  []string
}

func readQuestion(arguments json.RawMessage) (q askedQuestion, ok bool) {
	err := json.Unmarshal(arguments, &q)
	return q, err == nil && strings.TrimSpace(q.Question) != ""
}
