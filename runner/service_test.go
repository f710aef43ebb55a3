package runner

import (
	"errors"
	"testing"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/runner/internal/part"
)

func TestAServiceBuysNoMoreOnceItsJournalFails(t *testing.T) {
	f := newFixture(t, questions, oneRow, echo)
	job, err := f.job()
	testenv.Must(t, err)
	s, err := Parts(Options{Out: f.path("run")}).Service(t.Context(), job, 0, nil)
	testenv.Must(t, err)
	defer s.Close()
	task, err := s.TaskAt(0)
	testenv.Must(t, errors.Join(err, s.(*service).v.journal.Close()))
	if _, err := s.Roll(t.Context(), part.Rollout{Task: task}); !errors.Is(err, model.ErrJournal) || !errors.Is(err, ErrUnfinished) || f.server.Requests() != 1 {
		t.Errorf("got %v after %d requests", err, f.server.Requests())
	}
}
