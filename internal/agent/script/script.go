// Package script plays replies from a file in place of a model: for the
// quickstart, and for testing tasks.
//
// The file is YAML or JSON. It maps each task's id, or "*" for any, to its replies:
//
//	count-lines:
//	  - reasoning: wc does this.
//	    tool_calls: [{name: terminal, arguments: {command: wc -l <a.txt}}]
//	  - content: There are 3.
package script

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"

	"go.yaml.in/yaml/v4"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/internal/strictyaml"
	"github.com/volley/volley/trajectory"
)

// Name stands for the model's in a scripted record.
const Name = "scripted"

type reply struct {
	Content   string `yaml:"content"`
	Reasoning string `yaml:"reasoning"`
	ToolCalls []struct {
		Name      string    `yaml:"name"`
		Arguments yaml.Node `yaml:"arguments"` // a map, or text to send as it is
	} `yaml:"tool_calls"`
}

// Script is a file of replies.
type Script struct {
	path    string
	digest  string
	replies map[string][]trajectory.Message
}

// Load reads a script.
func Load(path string) (*Script, error) {
	source, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the scripted replies: %w", err)
	}
	var tasks map[string][]reply
	doc, err := strictyaml.Parse(path, source)
	if err == nil {
		err = doc.Decode(&tasks)
	}
	if err != nil {
		return nil, err
	}
	s := &Script{path: path, digest: fmt.Sprintf("%.8x", sha256.Sum256(source)), replies: map[string][]trajectory.Message{}}
	for task, replies := range tasks {
		for _, r := range replies {
			message := trajectory.Message{Role: trajectory.RoleAssistant, Content: r.Content, Reasoning: r.Reasoning}
			for _, call := range r.ToolCalls {
				arguments := []byte(call.Arguments.Value)
				if call.Arguments.Kind != yaml.ScalarNode && !call.Arguments.IsZero() {
					if arguments, err = strictyaml.JSON(&call.Arguments); err != nil {
						return nil, fmt.Errorf("%s:%d: %w", path, call.Arguments.Line, err)
					}
				}
				message.ToolCalls = append(message.ToolCalls, trajectory.NewToolCall("", call.Name, string(arguments)))
			}
			s.replies[task] = append(s.replies[task], message)
		}
	}
	return s, nil
}

// Digest changes whenever the file does.
func (s *Script) Digest() string { return s.digest }

// For returns a model that plays a task's replies in order, for one attempt.
func (s *Script) For(taskID string) (model.Model, error) {
	replies, ok := s.replies[taskID]
	if !ok {
		replies = s.replies["*"]
	}
	if len(replies) == 0 {
		return nil, fmt.Errorf(`%s has no replies for the task %q: add some under its id, or under "*"`, s.path, taskID)
	}
	queue := make(chan trajectory.Message, len(replies))
	for _, message := range replies {
		queue <- message
	}
	close(queue)
	return model.Func(func(context.Context, model.Request) (model.Reply, error) {
		message, ok := <-queue
		if !ok {
			return model.Reply{}, &model.Error{
				Class:   model.BadRequest,
				Message: fmt.Sprintf("%s has no more replies for the task %q: end them with one that calls no tool", s.path, taskID),
			}
		}
		if len(message.ToolCalls) > 0 {
			return model.Reply{Message: message, Model: Name, Finish: model.FinishToolCalls}, nil
		}
		return model.Reply{Message: message, Model: Name, Finish: model.FinishStop}, nil
	}), nil
}
