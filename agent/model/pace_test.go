package model

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/volley/volley/trajectory"
)

// These tests run on synctest's clock, so their times are exact, and cost no waiting.

func paced(pace Pace, server Func) Model {
	pace.Backoff, pace.Patience = time.Second, 10*time.Minute
	if pace.Log == nil {
		pace.Log = func(string) {}
	}
	return Retry(NewPacer(pace).Wrap(server), 6, time.Second)
}

// load makes calls from many workers, and returns how many failed, by class.
func load(m Model, workers, calls int) map[Class]int {
	var left atomic.Int64
	var mu sync.Mutex
	var group sync.WaitGroup
	failed := map[Class]int{}
	left.Store(int64(calls))
	for range workers {
		group.Go(func() {
			for n := left.Add(-1); n >= 0; n = left.Add(-1) {
				if _, err := m.Generate(context.Background(), Request{Session: fmt.Sprint(n)}); err != nil {
					mu.Lock()
					failed[ClassOf(err)]++
					mu.Unlock()
				}
			}
		})
	}
	group.Wait()
	return failed
}

func TestAServerWithTwentyPlacesIsKeptBusy(t *testing.T) {
	for _, c := range []struct{ latency, retryAfter time.Duration }{
		{20 * time.Millisecond, 0}, {200 * time.Millisecond, time.Second}, {2 * time.Second, 0}, {2 * time.Second, 2 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			const places, calls = 20, 20_000
			var inside, refused, busy atomic.Int64
			start := time.Now()
			failed := load(paced(Pace{}, func(context.Context, Request) (Reply, error) {
				if inside.Add(1) > places {
					inside.Add(-1)
					refused.Add(1)
					time.Sleep(time.Millisecond)
					return Reply{}, &Error{Class: RateLimit, RetryAfter: c.retryAfter}
				}
				took := c.latency/2 + jitter(c.latency)
				time.Sleep(took)
				busy.Add(int64(took))
				inside.Add(-1)
				return Reply{}, nil
			}), 200, calls)
			share, use := float64(refused.Load())/calls, float64(busy.Load())/float64(places*time.Since(start))
			if t.Logf("%+v: %.1f%% refused, %.0f%% busy", c, 100*share, 100*use); len(failed) > 0 || share >= 0.05 || use < 0.8 {
				t.Errorf("failed: %v", failed)
			}
		})
	}
}

func TestRetryAfterIsOneSharedPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var arrivals []time.Duration
		start := time.Now()
		load(paced(Pace{}, func(context.Context, Request) (Reply, error) {
			mu.Lock()
			arrivals = append(arrivals, time.Since(start))
			first := len(arrivals) <= 50
			mu.Unlock()
			if time.Sleep(100 * time.Millisecond); first {
				return Reply{}, &Error{Class: RateLimit, RetryAfter: 2 * time.Second}
			}
			return Reply{}, nil
		}), 50, 500)
		if after := arrivals[50:]; len(after) != 500 || after[0] < 2100*time.Millisecond || after[0] == after[1] || time.Since(start) > 6*time.Second {
			t.Errorf("%d more calls, from %v and %v, done after %v", len(after), after[0], after[1], time.Since(start))
		}
	})
}

func TestConcurrencyRecoversAndIgnoresStrayRefusals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var inside, late atomic.Int64
		var mu sync.Mutex
		start, random := time.Now(), rand.New(rand.NewPCG(1, 0))
		load(paced(Pace{}, func(context.Context, Request) (Reply, error) {
			n := inside.Add(1)
			defer inside.Add(-1)
			mu.Lock()
			stray := random.IntN(100) == 0
			mu.Unlock()
			if stray || n > 4 && time.Since(start) < time.Minute {
				return Reply{}, &Error{Class: RateLimit}
			}
			if n == 64 {
				late.Add(1)
			}
			time.Sleep(time.Second/2 + jitter(time.Second))
			return Reply{}, nil
		}), 64, 10_000)
		if late.Load() == 0 || time.Since(start) > 6*time.Minute { // with no limit after the first minute, 3.5 would do
			t.Errorf("all workers were busy %d times, and it took %v", late.Load(), time.Since(start))
		}
	})
}

func TestRates(t *testing.T) {
	for _, pace := range []Pace{{RequestsPerMinute: 60}, {TokensPerMinute: 60_000}} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			load(paced(pace, func(context.Context, Request) (Reply, error) {
				return Reply{Usage: trajectory.Usage{InputTokens: 900, OutputTokens: 100}}, nil
			}), 10, 120)
			if took := time.Since(start); took < 109*time.Second || took > 130*time.Second {
				t.Errorf("%+v: two minutes' worth took %v", pace, took)
			}
		})
	}
}

func TestAnOutagePausesForABoundedTime(t *testing.T) {
	for length, want := range map[time.Duration]string{5 * time.Minute: "map[]", time.Hour: "map[endpoint down:"} {
		synctest.Test(t, func(t *testing.T) {
			var tries atomic.Int64
			var log strings.Builder
			start := time.Now()
			failed := load(paced(Pace{Log: func(line string) { log.WriteString(line) }}, func(context.Context, Request) (Reply, error) {
				if since := time.Since(start); since > 5*time.Second && since < length {
					tries.Add(1)
					return Reply{}, &Error{Class: Server}
				}
				time.Sleep(time.Second)
				return Reply{}, nil
			}), 32, 1000)
			if !strings.HasPrefix(fmt.Sprint(failed), want) || len(failed) > 1 || tries.Load() > 100 || time.Since(start) > 11*time.Minute || !strings.Contains(log.String(), "paused") {
				t.Errorf("down for %v: %v after %v and %d tries; logged %q", length, failed, time.Since(start), tries.Load(), &log)
			}
		})
	}
}

func TestOneRequestThatAlwaysFailsIsNoOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failed := load(paced(Pace{}, func(_ context.Context, request Request) (Reply, error) {
			if request.Session == "5" {
				return Reply{}, &Error{Class: Server}
			}
			return Reply{}, nil
		}), 1, 10)
		if fmt.Sprint(failed) != "map[server error:1]" {
			t.Error(failed)
		}
	})
}

func TestFallbackTakesOverInAnOutageAndHandsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var second, lateSecond atomic.Int64
		start := time.Now()
		first := paced(Pace{Bypass: true}, func(context.Context, Request) (Reply, error) {
			if time.Since(start) < 30*time.Minute {
				return Reply{}, &Error{Class: Overload}
			}
			time.Sleep(10 * time.Second)
			return Reply{}, nil
		})
		failed := load(Fallback([]Model{first, Func(func(context.Context, Request) (Reply, error) {
			if second.Add(1); time.Since(start) > 31*time.Minute {
				lateSecond.Add(1)
			}
			time.Sleep(10 * time.Second)
			return Reply{}, nil
		})}, func(string) {}), 10, 3000)
		if len(failed) > 0 || second.Load() < 1700 || lateSecond.Load() > 0 {
			t.Errorf("%v; the fallback took %d calls of a possible 1800, and %d late", failed, second.Load(), lateSecond.Load())
		}
	})
}

func TestKeysRotateRestAndAreDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var used string
		fails := map[string]*Error{}
		key := func(name string) Model {
			return Func(func(context.Context, Request) (Reply, error) {
				if used += name; fails[name] != nil {
					return Reply{}, new(*fails[name])
				}
				return Reply{}, nil
			})
		}
		pool := KeyPool([]Model{key("a"), key("b"), key("c")}, time.Second, func(string) {})
		want := func(calls int, memo *Memo, keys string, class Class) {
			t.Helper()
			var err error
			for used = ""; calls > 0; calls-- {
				_, err = pool.Generate(t.Context(), Request{Memo: memo})
			}
			if used != keys || ClassOf(err) != class {
				t.Errorf("used %s with %v, want %s with %q", used, err, keys, class)
			}
		}
		want(4, nil, "abca", "")
		want(3, &Memo{}, "bbb", "")
		fails["c"], fails["a"] = &Error{Class: RateLimit, RetryAfter: time.Minute}, &Error{Class: Auth}
		want(3, nil, "cabbb", "")
		fails["b"], fails["c"] = &Error{Class: Billing}, nil
		want(1, nil, "b", RateLimit)
		time.Sleep(time.Minute)
		want(2, nil, "cc", "")
		fails["c"] = &Error{Class: Auth}
		want(2, nil, "c", Auth)
	})
}
