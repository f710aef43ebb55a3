package model

import "time"

const (
	// A server's refusals each add 1 to the pressure, and its answers take this off.
	// So a stray refusal changes nothing, and a steady share of them does.
	relief = 0.15
	// A window that has found its size tries one more call after this many answers. A
	// small one, which would take long to get that many, does after this long and a few rounds.
	probeAnswers  = 100
	probeInterval = 10 * time.Second
)

// window is how many calls may be in flight. It has no limit until the server
// refuses one. Then it shrinks to what the server did take, and grows back: quickly
// to half of what it was, and from there by a cautious step that doubles while it works.
type window struct {
	inFlight int
	limit    int // 0 for none
	quickTo  int
	epoch    int // counts the spells of refusals, so that one spell halves quickTo once
	pressure float64
	answers  int // since the last change
	step     int
	changed  time.Time
	hold     time.Time // no cautious step before this
}

func (w *window) full() bool { return w.limit > 0 && w.inFlight >= w.limit }

func (w *window) enter() (epoch int) {
	w.inFlight++
	return w.epoch
}

func (w *window) leave() { w.inFlight-- }

func (w *window) refused(now time.Time, epoch int, pause time.Duration) {
	if w.pressure = min(w.pressure+1, 2); w.pressure < 1.5 && pause == 0 {
		return
	}
	if epoch == w.epoch {
		w.epoch, w.quickTo = w.epoch+1, (w.inFlight+1)/2
	}
	if w.limit == 0 || w.inFlight < w.limit {
		w.limit = max(w.inFlight, 1)
	}
	// Where a refusal costs everyone a pause, risk one seldom.
	w.answers, w.step, w.changed, w.hold = 0, 0, now, now.Add(min(20*pause, 2*time.Minute))
}

func (w *window) served(now time.Time) {
	w.pressure, w.answers = max(w.pressure-relief, 0), w.answers+1
	due := w.answers >= probeAnswers || now.Sub(w.changed) >= probeInterval && w.answers >= 5*w.limit || w.step > 1 && w.answers >= w.limit
	switch {
	case w.limit == 0 || w.inFlight+1 < w.limit/2: // it is not what holds calls back
	case w.limit < w.quickTo:
		w.limit++
	case due && !now.Before(w.hold):
		w.step = max(2*w.step, 1)
		w.limit, w.answers, w.changed = w.limit+w.step, 0, now
	}
}
