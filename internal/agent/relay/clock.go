package relay

import (
	"math"
	"time"
)

// clock counts an agent's own time. It stands still during a call, since only the end of one
// shows whether the time was the agent's or a failing server's. Its user does the locking.
type clock struct {
	limit  time.Duration
	alarm  *time.Timer
	spent  time.Duration // until since
	since  time.Time
	paused int // by so many calls
}

// startClock calls ring when limit has been spent, unless that is zero.
func startClock(limit time.Duration, ring func()) *clock {
	if limit == 0 {
		limit = math.MaxInt64
	}
	return &clock{limit: limit, alarm: time.AfterFunc(limit, ring), since: time.Now()}
}

func (c *clock) now() time.Duration {
	if c.paused > 0 {
		return c.spent
	}
	return c.spent + time.Since(c.since)
}

func (c *clock) out() bool { return c.now() >= c.limit }

// pause returns the time spent so far.
func (c *clock) pause() time.Duration {
	c.spent = c.now()
	c.paused++
	c.alarm.Stop()
	return c.spent
}

// resume undoes one pause, and moves the clock on to at least reached. So replies that overlap count once.
func (c *clock) resume(reached time.Duration) {
	c.spent, c.since = max(c.spent, reached), time.Now()
	if c.paused--; c.paused == 0 {
		c.alarm.Reset(c.limit - c.spent)
	}
}
