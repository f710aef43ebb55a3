package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	enums "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/volley/volley/runner/internal/part"
)

// The names that Temporal knows. A change to what a workflow does needs a new protocol.
const (
	runWorkflow    = "volley.run"
	legWorkflow    = "volley.leg"
	batchActivity  = "volley.batch"
	notifyActivity = "volley.notify"
	reportSignal   = "report"
)

const (
	// legSize is how many batches one child workflow hands out, which bounds its history.
	legSize = 250
	// maxHistory is the number of events at which the run's workflow continues as new.
	maxHistory = 500
	// heartbeatTimeout is how soon a silent worker's batch goes to another.
	heartbeatTimeout = 20 * time.Second
	// errorStreak is how many episodes in a row may end in error, beyond max_errors, as on one machine.
	errorStreak = 20
)

// submission is a run as Temporal sees it.
type submission struct {
	Protocol int    `json:"protocol"`
	ID       string `json:"id"`   // where its brief and orders are
	Work     string `json:"work"` // where its work goes; if empty, under the workflow's id
	Batches  int    `json:"batches"`
	Legs     int    `json:"legs"` // at once
	part.Limits
}

// tally is what some batches came to.
type tally struct {
	Finished int     `json:"finished"`
	Errors   int     `json:"errors,omitempty"`
	Streak   int     `json:"streak,omitempty"` // of errors, at the end
	CostUSD  float64 `json:"cost_usd,omitempty"`
	Halt     string  `json:"halt,omitempty"` // why the run should stop
	BadJob   bool    `json:"bad_job,omitempty"`
}

func (t *tally) add(other tally) {
	if t.Streak += other.Streak; other.Finished > 0 {
		t.Streak = other.Streak
	}
	t.Finished, t.Errors, t.CostUSD = t.Finished+other.Finished, t.Errors+other.Errors, t.CostUSD+other.CostUSD
	if t.Halt == "" {
		t.Halt, t.BadJob = other.Halt, other.BadJob
	}
}

// state is all that the run's workflow takes along when it continues as new.
type state struct {
	submission
	Next  int          `json:"next,omitempty"` // the first batch that no leg has
	Live  map[int]bool `json:"live,omitempty"` // the legs, by their first batch
	Total tally        `json:"total,omitzero"`
}

type leg struct {
	submission
	First, End int
	Parent     string // the workflow to report to, if any
}

// report is what a leg has done since its last.
type report struct {
	First int
	Done  bool
	tally
}

func legID(run string, first int) string { return fmt.Sprintf("%s-from-%d", run, first) }

// conduct is the run's workflow. Its legs outlive each of its histories, so no worker waits while it continues as new.
func conduct(ctx workflow.Context, s state) (tally, error) {
	if s.Protocol != protocol {
		return tally{Halt: otherProtocol(s.Protocol).Error(), BadJob: true}, nil
	}
	id := workflow.GetInfo(ctx).WorkflowExecution.ID
	if s.Work = cmp.Or(s.Work, id); s.Live == nil {
		s.Live = map[int]bool{}
	}
	steady, _ := workflow.NewDisconnectedContext(ctx) // so that a cancelled run can still end its legs
	reports, stopping := workflow.GetSignalChannel(steady, reportSignal), false
	for {
		if s.Total.Halt = cmp.Or(s.Total.Halt, s.overLimit(ctx)); s.Total.Halt != "" && !stopping {
			stopping = true
			for _, first := range slices.Sorted(maps.Keys(s.Live)) {
				if workflow.RequestCancelExternalWorkflow(steady, legID(id, first), "").Get(steady, nil) != nil {
					delete(s.Live, first) // it has ended
				}
			}
		}
		switch {
		case reports.Len() > 0:
		case !stopping && s.Next < s.Batches && len(s.Live) < s.Legs:
			if err := s.startLeg(steady, id); err != nil {
				s.Total.Halt = err.Error()
			}
			continue
		case len(s.Live) == 0:
			return s.finish(steady), nil
		case !stopping && isLong(workflow.GetInfo(ctx)):
			return tally{}, workflow.NewContinueAsNewError(ctx, runWorkflow, s)
		}
		_ = workflow.Await(steady, func() bool { return reports.Len() > 0 || ctx.Err() != nil && !stopping })
		if r := (report{}); reports.ReceiveAsync(&r) {
			if s.Total.add(r.tally); r.Done {
				delete(s.Live, r.First)
			}
		}
	}
}

// isLong also heeds a server whose limits are lower than the usual ones.
func isLong(info *workflow.Info) bool {
	return info.GetCurrentHistoryLength() > maxHistory || info.GetContinueAsNewSuggested()
}

func (s *state) overLimit(ctx workflow.Context) string {
	switch cost := s.CostUSD + s.Total.CostUSD; {
	case ctx.Err() != nil:
		return "the run was cancelled"
	case s.Next == s.Batches && len(s.Live) == 0:
	case s.MaxCost > 0 && cost >= s.MaxCost:
		return fmt.Sprintf("the run has cost $%.4f, and max_cost is %v: raise that to go on", cost, s.MaxCost)
	case s.Total.Streak >= errorStreak && s.Total.Errors > s.MaxErrors:
		return fmt.Sprintf("%d episodes in a row ended in error", s.Total.Streak)
	}
	return ""
}

func (s *state) startLeg(ctx workflow.Context, id string) error {
	l := leg{s.submission, s.Next, min(s.Next+legSize, s.Batches), id}
	ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{WorkflowID: legID(id, l.First), ParentClosePolicy: enums.PARENT_CLOSE_POLICY_ABANDON})
	if err := workflow.ExecuteChildWorkflow(ctx, legWorkflow, l).GetChildWorkflowExecution().Get(ctx, nil); err != nil {
		return err
	}
	s.Next, s.Live[l.First] = l.End, true
	return nil
}

func (s *state) finish(ctx workflow.Context) tally {
	if s.Notify { // the worker that tries says if it fails
		ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Hour, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 2}})
		_ = workflow.ExecuteActivity(ctx, notifyActivity, s.submission, s.Total.Halt).Get(ctx, nil)
	}
	return s.Total
}

// runLeg hands out all its batches at once, and Temporal queues them until workers have room.
func runLeg(ctx workflow.Context, l leg) (tally, error) {
	steady, _ := workflow.NewDisconnectedContext(ctx)
	ctx, stop := workflow.WithCancel(workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: 30 * 24 * time.Hour, HeartbeatTimeout: heartbeatTimeout, WaitForCancellation: true,
		RetryPolicy: &temporal.RetryPolicy{MaximumInterval: 5 * time.Second, MaximumAttempts: 20},
	}))
	var total tally
	news, left := report{First: l.First}, l.End-l.First
	for n := l.First; n < l.End; n++ {
		batch := workflow.ExecuteActivity(ctx, batchActivity, l.submission, n)
		workflow.Go(steady, func(steady workflow.Context) {
			var t tally
			if err := batch.Get(steady, &t); err != nil && ctx.Err() == nil {
				t = haltFor(n, err)
			}
			if t.Halt != "" {
				stop()
			}
			total.add(t)
			news.add(t)
			left--
		})
	}
	// Most batches need no word of their own. Success matters only where it ends a streak.
	for failing := false; !news.Done; {
		_ = workflow.Await(steady, func() bool {
			return left == 0 || news.Halt != "" || news.Errors > 0 || failing && news.Finished > 0 || l.MaxCost > 0 && news.CostUSD > 0
		})
		sent := news
		sent.Done, failing, news = left == 0, news.Streak > 0, report{First: l.First, Done: left == 0}
		if l.Parent != "" && workflow.SignalExternalWorkflow(steady, l.Parent, "", reportSignal, sent).Get(steady, nil) != nil {
			stop() // someone has terminated the run
		}
	}
	return total, nil
}

func haltFor(batch int, err error) tally {
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return tally{Halt: failure.Message(), BadJob: failure.NonRetryable()}
	}
	return tally{Halt: fmt.Sprintf("batch %d has lost every worker that took it: see whether they run out of memory", batch)}
}

func otherProtocol(theirs int) error {
	return fmt.Errorf("the run was submitted in protocol %d, and a worker speaks %d: use one version of volley for both, or give each version a --task-queue of its own", theirs, protocol)
}
