package compress

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/volley/volley/internal/testenv"
	"github.com/volley/volley/trajectory"
)

func TestFitKeepsItsPromises(t *testing.T) {
	met := map[Step]int{}
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		messages, summariser := conversation(random), &writer{share: 0.1 + 3*random.Float64()}
		budget, given := random.IntN(count(messages)*5/4), slices.Clone(messages)
		if seed%4 == 0 { // where a summary barely fits
			budget = count(protected(messages)) - 3 + random.IntN(50)
		}
		c := Compressor{Tokenizer: byBytes{}, Summariser: summariser}
		plan, planErr := c.Plan(messages, nil, budget)
		got, err := c.Fit(t.Context(), messages, nil, budget)
		check := func(ok bool, promise string) {
			if !ok {
				t.Fatalf("seed %d, %d tokens to %d, %v, %v: not so that %s", seed, count(messages), budget, got.Steps, err, promise)
			}
		}
		check(len(given) == len(messages) && within(given, messages), "the input is left alone")
		check(got.Before == count(messages), "it says the size")
		check(fmt.Sprint(planErr) == fmt.Sprint(err) && slices.Equal(plan.Removed, got.Removed) && plan.After <= budget, "the plan holds")
		check(len(summariser.asked) == 1 == (plan.Request != nil), "the plan counts summaries")
		if err != nil {
			met["fail"]++
			check(errors.Is(err, ErrTooLong) && count(protected(messages)) > budget, "it fails only for what is protected")
			continue
		}
		check(got.After == count(got.Messages) && got.After <= budget, "it fits")
		check(got.Steps == nil == (got.Before <= budget), "only a long row changes")
		check(within(protected(messages), got.Messages), "what is protected stays")
		check(paired(got.Messages), "calls keep their results")

		// The result accounts for every difference.
		rest, summaries := got.Messages, 0
		for i, m := range messages {
			if !slices.Contains(got.Removed, i) {
				edited := slices.Contains(got.Cut, i) || slices.Contains(got.Collapsed, i)
				check(rest[0].Origin == m.Origin && rest[0].Content != m.Content == edited && (!edited || m.Role == "tool"), "only the listed output changes")
				check(utf8.ValidString(rest[0].Content), "text stays whole")
				check(m.Origin != trajectory.OriginSummary || got.Removed == nil, "a summary takes in the earlier ones")
				rest = rest[1:]
			} else if i == got.Span[1]-1 && rest[0].Origin == trajectory.OriginSummary {
				rest, summaries = rest[1:], 1
			}
		}
		check(len(rest) == 0 && (summaries == 1 || got.Request == nil), "the summary stands where the span ended")
		for _, step := range got.Steps {
			met[step]++
		}
	}
	if len(met) != 5 {
		t.Errorf("not every outcome was met: %v", met)
	}
}

func TestTheCheapestStepThatIsEnough(t *testing.T) {
	messages := episode(
		run("a", `{"n":1}`, lines("listing", 20)), run("b", `{"n":2}`, lines("listing", 20)), run("c", "{}", strings.Repeat("waiting\n", 50)+"up"),
		run("d", "{}", lines("older", 200)), run("e", "{}", lines("newer", 200)))
	for _, c := range []struct {
		over int
		want Result
	}{
		{0, Result{}},
		{1, Result{Steps: []Step{StepCollapse}, Collapsed: []int{7}}},
		{150, Result{Steps: []Step{StepCollapse}, Collapsed: []int{7, 9}}},
		{300, Result{Steps: []Step{StepCollapse, StepCut}, Collapsed: []int{7, 9}, Cut: []int{11}}},
		{1800, Result{Steps: []Step{StepCollapse, StepCut}, Collapsed: []int{7, 9}, Cut: []int{11, 13}}},
		{2050, Result{Steps: []Step{StepCut, StepSummarise}, Cut: []int{13}, Removed: []int{4, 5, 6, 7, 8, 9, 10, 11}, Span: trajectory.Span{4, 12}}},
	} {
		got, err := (&Compressor{Tokenizer: byBytes{}, Summariser: &writer{share: 1}}).Fit(t.Context(), messages, nil, count(messages)-c.over)
		testenv.Must(t, err)
		if c.over == 300 {
			equal(t, got.Messages[7].Content, `[Same output as the earlier call run {"n":1}]`)
			equal(t, got.Messages[9].Content, "waiting\n[The line above, 49 times more]\nup")
			equal(t, got.Messages[11].Content, lines("older", 51)+"[... 1961 bytes cut ...]\n"+messages[11].Content[149*20:])
		}
		got.Messages, got.Before, got.After, got.Request = nil, 0, 0, nil
		equal(t, got, c.want)
	}
}

func TestARepeatOutlivesWhatItReferredTo(t *testing.T) {
	messages := episode(run("a", "{}", lines("listing", 20)), []message{say("assistant", lines("talk", 200))}, run("b", "{}", lines("listing", 20)))
	got, err := (&Compressor{Tokenizer: byBytes{}, Summariser: &writer{share: 1}}).Fit(t.Context(), messages, nil, 400)
	testenv.Must(t, err)
	equal(t, got.Removed, []int{4, 5, 6})
	equal(t, got.Messages[6].Content, lines("listing", 20))
}

func TestValuesAreCarried(t *testing.T) {
	found := lines("a", 100) + `{"files":"x\n/srv/app/conf.yaml","owner":"Amelia","seen":"both_ways"}` + "\n" + lines("b", 100)
	messages := episode(run("find", "{}", found), []message{say("user", "Mind both_ways.")},
		run("use", `{"cmd":"cat ./app/conf.yaml new_file.txt both_ways","who":["Amelia"]}`, "ok"))
	want := []Warning{{7, "use", "./app/conf.yaml", true}, {7, "use", "Amelia", true}}
	for budget, carrier := range map[int]string{400: "which held ./app/conf.yaml, both_ways, Amelia", 160: "\nValues: ./app/conf.yaml, Amelia"} {
		summariser := &writer{share: 9}
		c := Compressor{Tokenizer: byBytes{}, Summariser: summariser}
		got, err := c.Fit(t.Context(), messages, nil, budget)
		testenv.Must(t, err)
		equal(t, got.Warnings, want)
		if !slices.ContainsFunc(got.Messages, func(m message) bool { return strings.Contains(m.Content, carrier) }) {
			t.Errorf("no %q in %+v", carrier, got.Messages)
		}
		plan, err := c.Plan(messages, nil, budget)
		testenv.Must(t, err)
		equal(t, plan.Warnings, want)
		if plan.Request != nil {
			equal(t, summariser.asked, []Request{*plan.Request})
			equal(t, plan.Request.Turns, messages[4:6])
		}
	}

	// With no room for a summary, the warning is all that is left. The tools are never removed.
	messages = messages[:len(messages)-1]
	tools := []trajectory.Tool{{Function: trajectory.Function{Description: "Ask Amelia."}}}
	got, err := (&Compressor{Tokenizer: byBytes{}, Summariser: &writer{}}).Fit(t.Context(), messages, tools, 10+count(protected(messages)))
	testenv.Must(t, err)
	equal(t, got.Steps, []Step{StepDrop})
	equal(t, got.Warnings, []Warning{{7, "use", "./app/conf.yaml", false}})
}

func TestFailuresCanBeToldApart(t *testing.T) {
	messages, down := episode([]message{say("assistant", lines("talk", 200))}), errors.New("down")
	for _, c := range []struct {
		summariser Summariser
		messages   []message
		budget     int
		want       []error
	}{
		{nil, messages, 500, []error{ErrNoSummariser}},
		{nil, messages, count(protected(messages)), []error{ErrNoSummariser}},
		{nil, messages, 5, []error{ErrTooLong}},
		{&writer{share: 1, err: down}, messages, 500, []error{ErrSummary, down}},
		{&writer{share: 0}, messages, 500, []error{ErrSummary}},
		{&writer{share: 1}, slices.Delete(slices.Clone(messages), 3, 4), 5000, []error{ErrMalformed}},
	} {
		got, err := (&Compressor{Tokenizer: byBytes{}, Summariser: c.summariser}).Fit(t.Context(), c.messages, nil, c.budget)
		for _, kind := range []error{ErrTooLong, ErrNoSummariser, ErrSummary, ErrMalformed, down} {
			if errors.Is(err, kind) != slices.Contains(c.want, kind) || got.Messages != nil || got.Before != count(c.messages) {
				t.Errorf("want %v, got %v, %+v", c.want, err, got)
			}
		}
	}
}

// alternating refuses two user messages in a row, as some chat templates do.
type alternating struct{}

var errAlternate = errors.New("roles must alternate")

func (alternating) Counter([]trajectory.Tool) func([]message) (int, error) {
	return func(messages []message) (int, error) {
		for i, m := range messages[1:] {
			if m.Role == "user" && messages[i].Role == "user" {
				return 0, errAlternate
			}
		}
		return count(messages), nil
	}
}

func TestNothingIsBoughtForARowThatTheTemplateRefuses(t *testing.T) {
	summariser, exchange := &writer{share: 1}, []message{say("assistant", lines("talk", 50)), say("user", "More.")}
	c := Compressor{Tokenizer: alternating{}, Summariser: summariser}
	_, err := c.Fit(t.Context(), episode(exchange, exchange, exchange), nil, 400)
	_, splitErr := c.Split(episode(exchange, exchange, exchange), nil, 400)
	if !errors.Is(err, errAlternate) || !errors.Is(splitErr, errAlternate) || summariser.asked != nil {
		t.Errorf("got %v and %v, after %d summaries", err, splitErr, len(summariser.asked))
	}
}

func TestSettings(t *testing.T) {
	messages := episode(run("a", "{}", lines("a", 200)), run("b", "{}", lines("b", 200)))
	fit := func(c Compressor) Result {
		c.Tokenizer, c.Summariser = byBytes{}, &writer{share: 1}
		got, err := c.Fit(t.Context(), messages, nil, 1400)
		testenv.Must(t, err)
		return got
	}
	equal(t, fit(Compressor{}).Cut, []int{5, 7})
	equal(t, fit(Compressor{KeepLast: 2}).Cut, []int{5})
	equal(t, fit(Compressor{KeepOutput: true, RemoveFirst: true}).Span, trajectory.Span{2, 6})
	got := fit(Compressor{KeepOutput: true, SummaryTokens: 5, SummaryHeading: "Earlier: "})
	equal(t, got.Messages[4], message{Role: "user", Origin: trajectory.OriginSummary, Content: "Earlier: It looked, café."})
}

func TestShortenComesAsNearAsItCan(t *testing.T) {
	messages := episode(run("a", "{}", lines("a", 200)), run("b", "{}", lines("b", 200)))
	for target, removed := range map[int][]int{5000: nil, 1400: {4, 5}, 0: {4, 5, 6, 7}} {
		got, err := (&Compressor{Tokenizer: byBytes{}, Summariser: &writer{share: 1}}).Shorten(t.Context(), messages, target)
		testenv.Must(t, err)
		equal(t, got.Removed, removed)
		equal(t, got.Request != nil, removed != nil)
	}
}

func TestVerify(t *testing.T) {
	// A letter is a role. Digits after an a are its calls, and after a t the call that it answers.
	for conversation, want := range map[string]string{
		"s u a12 t2 t1 a1 t1 a u": "", "u a11 t1 t1": "", "u u a a s a1": "", "s a": "",
		"":              "no messages",
		"a u":           "message 0 is the assistant's",
		"u x":           `message 1 has the role "x"`,
		"u1":            "makes calls",
		"u t1":          "no such call",
		"u a1 t2":       "no such call",
		"u a1 t1 t1":    "message 3 is a result",
		"u a12 t1 u t2": `message 3 comes before the call "2"`,
		"u a12 t1":      `ends before the call "2"`,
	} {
		var messages []message
		for word := range strings.FieldsSeq(conversation) {
			m := message{Role: map[byte]trajectory.Role{'s': "system", 'u': "user", 'a': "assistant", 't': "tool", 'x': "x"}[word[0]]}
			for _, id := range word[1:] {
				if m.Role == "tool" {
					m.ToolCallID = string(id)
				} else {
					m.ToolCalls = append(m.ToolCalls, trajectory.NewToolCall(string(id), "run", ""))
				}
			}
			messages = append(messages, m)
		}
		if err := Verify(messages); errors.Is(err, ErrMalformed) != (want != "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", conversation, err, want)
		}
	}
}

func FuzzFit(f *testing.F) {
	f.Add("a line\n", "see ./app/conf.yaml é", `{"path":"app/conf.yaml"}`, uint8(200), uint16(300))
	f.Fuzz(func(t *testing.T, line, middle, arguments string, times uint8, budget uint16) {
		output := strings.ToValidUTF8(strings.Repeat(line, int(times))+middle+lines("b", int(times)), "")
		messages := episode(run("a", "{}", output), run("b", "{}", output), run("c", strings.ToValidUTF8(arguments, ""), "ok"))
		c := Compressor{Tokenizer: byBytes{}, Summariser: &writer{share: 1}}
		result, err := c.Fit(t.Context(), messages, nil, int(budget))
		if errors.Is(err, ErrTooLong) && count(protected(messages)) > int(budget) {
			return
		}
		broken := slices.ContainsFunc(result.Messages, func(m message) bool { return !utf8.ValidString(m.Content) })
		if err != nil || broken || count(result.Messages) > int(budget) || !within(protected(messages), result.Messages) || !paired(result.Messages) {
			t.Errorf("%v: %+v", err, result)
		}
	})
}
