package rollout

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/quick"

	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/trajectory"
)

type ids = []int32

// turn is a call as the server saw it.
type turn struct {
	prompt, sampled ids
	version         *int64
}

func logprobOf(id int32) float64 { return -float64(id) }

func (c turn) addTo(r *trajectory.Record) {
	t := &trajectory.Tokens{PromptIDs: c.prompt, SampledIDs: c.sampled}
	for _, id := range c.sampled {
		t.Logprobs = append(t.Logprobs, logprobOf(id))
	}
	r.AddStep(trajectory.Step{Role: trajectory.StepAgent, Tokens: t, PolicyVersion: c.version}, trajectory.Message{Role: trajectory.RoleAssistant})
}

func scored(reward float64, turns ...turn) *trajectory.Record {
	r := &trajectory.Record{Outcome: trajectory.Outcome{ID: "e", TaskID: "t", Group: "g", Reward: &reward}}
	for _, c := range turns {
		c.addTo(r)
	}
	return r
}

var short = turn{prompt: ids{1}, sampled: ids{2}}

func TestTurnsJoinAndSplit(t *testing.T) {
	rows, stats, err := Rows([]*trajectory.Record{scored(1,
		turn{ids{1, 2}, ids{8, 9, 3}, new(int64(7))},
		turn{ids{1, 2, 3, 4}, ids{5}, new(int64(9))},
		turn{ids{1, 2, 3, 4, 5, 6}, ids{7}, new(int64(8))},
	)}, Options{})
	testenv.Must(t, err)
	want := `[{"input_ids":[1,2,8,9,3],"loss_mask":[0,0,1,1,1],"episode":"e","task_id":"t","group":"g","sample":0,"part":0,"policy_version":7,"logprobs":[0.0,0.0,-8.0,-9.0,-3.0],"reward":1.0,"advantage":0.0},` +
		`{"input_ids":[1,2,3,4,5,6,7],"loss_mask":[0,0,0,0,1,0,1],"episode":"e","task_id":"t","group":"g","sample":0,"part":1,"policy_version":8,"logprobs":[0.0,0.0,0.0,0.0,-5.0,0.0,-7.0],"reward":1.0,"advantage":0.0}]`
	if got := jsontext.String(rows); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if want := (Stats{Scored: 1, Turns: 3, FollowUps: 2, Breaks: 1, Sampled: 5, Equal: true}); stats != want || stats.BreakRate() != 0.5 {
		t.Errorf("%+v", stats)
	}
}

func TestAdvantages(t *testing.T) {
	of := func(rewards ...float64) (group []*trajectory.Record) {
		for _, reward := range rewards {
			group = append(group, scored(reward, short))
		}
		return group
	}
	failed := func(source string) *trajectory.Record {
		r := scored(0, short)
		r.Status, r.Error, r.Reward = trajectory.StatusError, &trajectory.Failure{Source: source}, nil
		return r
	}
	for name, c := range map[string]struct {
		group   []*trajectory.Record
		options Options
		want    []float64
		equal   bool
	}{
		"centred":                  {of(1, 0, 0, 0), Options{DropEqual: true}, []float64{0.75, -0.25, -0.25, -0.25}, false},
		"normalised":               {of(1, 0, 0, 0), Options{Normalise: true}, []float64{1.5, -0.5, -0.5, -0.5}, false},
		"a failure is no zero":     {append(of(1, 0.5), failed("provider"), failed("scorer")), Options{}, []float64{0.25, -0.25}, false},
		"nor does it make a gap":   {append(of(1, 1), failed("scorer")), Options{Normalise: true}, []float64{0, 0}, true},
		"equal":                    {of(0.1, 0.1, 0.1), Options{Normalise: true}, []float64{0, 0, 0}, true},
		"equal but for rounding":   {of(0.3, math.Nextafter(0.3, 1)), Options{Normalise: true}, []float64{0, 0}, true},
		"alone":                    {of(1), Options{Normalise: true}, []float64{0}, true},
		"equal and dropped":        {of(1, 1), Options{DropEqual: true}, nil, true},
		"all failed":               {append(of(), failed("provider")), Options{Normalise: true}, nil, true},
		"one ended before a reply": {append(of(1), scored(0)), Options{}, []float64{0.5}, false},
	} {
		rows, stats, err := Rows(c.group, c.options)
		near := func(row Row, want float64) bool { return math.Abs(row.Advantage-want) < 1e-12 }
		if err != nil || stats.Equal != c.equal || !slices.EqualFunc(rows, c.want, near) {
			t.Errorf("%s: %+v, %+v, %v", name, rows, stats, err)
		}
	}
}

func TestNoRowWithoutExactTokens(t *testing.T) {
	bare, oracle := scored(1, short, short), scored(1, short)
	bare.Steps[1].Tokens, oracle.Steps = nil, nil
	for _, r := range []*trajectory.Record{bare, oracle} {
		if rows, _, err := Rows([]*trajectory.Record{scored(1, short), r}, Options{DropEqual: true}); !errors.Is(err, ErrNoTokens) || rows != nil {
			t.Errorf("%v, %v", rows, err)
		}
	}
	for _, damage := range []func(*trajectory.Tokens){
		func(t *trajectory.Tokens) { t.SharedPrefix = 3 },
		func(t *trajectory.Tokens) { t.SharedPrefix = -1 },
		func(t *trajectory.Tokens) { t.Logprobs = nil },
	} {
		r := scored(1, short, short)
		damage(r.Steps[1].Tokens)
		if _, _, err := Rows([]*trajectory.Record{r}, Options{}); err == nil || !strings.Contains(err.Error(), "step 2") {
			t.Error(err)
		}
	}
}

// played is a random episode, with what its server saw.
type played struct {
	record *trajectory.Record
	turns  []turn
}

// play draws from few ids, so that prefixes also hold and break by chance.
func play(random *rand.Rand, id string) played {
	some := func(least, most int) ids {
		drawn := make(ids, least+random.Intn(most-least+1))
		for i := range drawn {
			drawn[i] = 1 + random.Int31n(3)
		}
		return drawn
	}
	p, seen := played{record: scored(float64(random.Intn(3)) / 2)}, some(1, 5)
	r := p.record
	for range random.Intn(10) {
		c := turn{prompt: seen, sampled: some(0, 4)}
		c.addTo(r)
		p.turns, seen = append(p.turns, c), slices.Concat(c.prompt, c.sampled)
		switch random.Intn(8) {
		case 0: // the template spells the reply in another way
			seen = slices.Concat(c.prompt, some(0, 4))
		case 1: // a summary takes the place of the middle
			r.AddStep(trajectory.Step{Role: trajectory.StepSummary}, trajectory.Message{Role: trajectory.RoleAssistant, Origin: trajectory.OriginSummary})
			seen = slices.Concat(seen[:1+random.Intn(len(seen))], some(1, 3), seen[random.Intn(len(seen)):])
		case 2: // the tools change
			seen = slices.Concat(some(1, 2), seen)
		case 3: // the history is wound back
			seen = seen[:1+random.Intn(len(seen))]
		}
		seen = slices.Concat(seen, some(0, 3))
	}
	switch r.ID = id; random.Intn(8) {
	case 0:
		r.Status, r.Error, r.Reward = trajectory.StatusError, &trajectory.Failure{Source: "provider"}, nil
	case 1:
		r.Reward = nil
	case 2:
		r.Steps = append(r.Steps, trajectory.Step{Role: trajectory.StepJudge, Message: -1})
	}
	return p
}

func TestEachSampledTokenIsTrainedOnceAndNoOther(t *testing.T) {
	var all Stats
	holds := func(seed int64, options Options) bool {
		random := rand.New(rand.NewSource(seed))
		var group []*trajectory.Record
		var want, got []string // each trained token, with its episode, all that came before it, and its logprob
		var wantStats Stats
		for i := range 1 + random.Intn(5) {
			p := play(random, fmt.Sprint(i))
			stored := &trajectory.Record{}
			testenv.Must(t, json.Unmarshal([]byte(jsontext.String(p.record.Stored())), stored))
			if group = append(group, stored); stored.Reward == nil {
				continue
			}
			wantStats.Scored++
			var before ids
			for k, c := range p.turns {
				for j, id := range c.sampled {
					want = append(want, fmt.Sprint(stored.ID, slices.Concat(c.prompt, c.sampled[:j+1]), logprobOf(id)))
				}
				if len(c.prompt) < len(before) || !slices.Equal(c.prompt[:len(before)], before) {
					wantStats.Breaks++
				}
				before, wantStats = slices.Concat(c.prompt, c.sampled), wantStats.Add(Stats{Turns: 1, FollowUps: min(k, 1), Sampled: len(c.sampled)})
			}
		}
		rows, stats, err := Rows(group, options)
		testenv.Must(t, err)
		for _, row := range rows {
			if len(row.LossMask) != len(row.InputIDs) || len(row.Logprobs) != len(row.InputIDs) || !slices.Contains(row.LossMask, 1) || math.IsNaN(row.Advantage) {
				return false
			}
			for j, mask := range row.LossMask {
				if mask != 0 || row.Logprobs[j] != 0 {
					got = append(got, fmt.Sprint(row.Episode, row.InputIDs[:j+1], row.Logprobs[j]*float64(mask)))
				}
			}
		}
		marked := 0
		for _, r := range group {
			for _, n := range Loss(r) {
				marked += n
			}
		}
		if wantStats.Equal = stats.Equal; stats.Equal && options.DropEqual {
			want = nil
		}
		all = all.Add(stats)
		return reflect.DeepEqual(got, want) && stats == wantStats && marked == stats.Sampled && len(rows) <= stats.Scored+stats.Breaks
	}
	testenv.Must(t, quick.Check(holds, &quick.Config{MaxCount: 2000, Rand: rand.New(rand.NewSource(1))}))
	if t.Logf("%+v", all); all.BreakRate() < 0.2 || all.BreakRate() > 0.8 {
		t.Error("want many turns that join, and many that break")
	}
}
