package model

import (
	"fmt"
	"slices"
	"time"
)

const (
	// An outage takes this many failures in a row over a backoff's time, or floodStreak in no time.
	outageStreak = 5
	floodStreak  = 20
	// A server error may be one request's own fault, so it takes this many conversations.
	outageSessions = 3
	// coldPatience, in backoffs, is the wait for a server that fails and has never worked.
	coldPatience = 30
)

// health tells an outage from bad luck.
type health struct {
	worked   bool
	streak   int
	since    time.Time // when the streak began
	sessions []string
	last     Error

	down      bool
	probing   bool // one call has been let through to see
	wait      time.Duration
	announced bool
}

// recover notes an answer, and reports whether it ends an outage that was announced.
func (h *health) recover() bool {
	announced := h.announced
	*h = health{worked: true}
	return announced
}

// fail notes a transient failure, and returns how long all calls should pause for it.
func (h *health) fail(now time.Time, failure *Error, session string, probe bool, pace Pace) time.Duration {
	if h.last, h.streak = *failure, h.streak+1; h.streak == 1 {
		h.since = now
	}
	if len(h.sessions) < outageSessions && !slices.Contains(h.sessions, session) {
		h.sessions = append(h.sessions, session)
	}
	switch {
	case probe:
		if !h.announced && !pace.Bypass {
			pace.Log(fmt.Sprintf("it is failing, so calls are paused, for up to %v: %v", h.patience(pace), failure))
		}
		h.wait, h.announced = min(2*h.wait, longestBackoff), true
		return h.wait
	case h.down, failure.NoAPI && !h.worked && !pace.Bypass: // a wrong address, which Retry gives up on sooner
		return 0
	}
	general := failure.Class != Server || failure.NoAPI || len(h.sessions) >= outageSessions
	lasting := h.streak >= outageStreak && now.Sub(h.since) >= pace.Backoff
	if h.down = general && (lasting || h.streak >= floodStreak && failure.Class != RateLimit); h.down {
		h.wait = pace.Backoff
	}
	return h.wait
}

func (h *health) patience(pace Pace) time.Duration {
	if !h.worked && h.last.Class != RateLimit {
		return min(pace.Patience, coldPatience*pace.Backoff)
	}
	return pace.Patience
}

// giveUp says why a call should wait no longer, or returns "".
func (h *health) giveUp(now time.Time, pause time.Duration, pace Pace) string {
	switch {
	case pace.Bypass && (h.down && (pause > 0 || h.probing) || pause > longestBackoff):
		return h.last.Error()
	case pause > max(pace.Patience, h.wait):
		return fmt.Sprintf("it asks for a pause of %v, which is more than model.outage_timeout: %v", pause.Round(time.Second), &h.last)
	case !pace.Bypass && h.down && now.Sub(h.since) > h.patience(pace) && h.announced && !h.probing && pause > 0:
		return fmt.Sprintf("it has failed for %v: %v", now.Sub(h.since).Round(time.Second), &h.last)
	}
	return ""
}
