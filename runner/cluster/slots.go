package cluster

import (
	"context"
	"sync"

	"go.temporal.io/sdk/worker"
	"golang.org/x/sync/semaphore"
)

// slots lets a worker ask Temporal for a batch only when every episode that it has is running, and a place is free.
// Temporal counts activities, and would otherwise give one worker batches that others could be running.
type slots struct {
	places *semaphore.Weighted // one for each episode
	turn   chan struct{}       // held from the asking until all of that batch has begun

	mu   sync.Mutex
	pass func() // gives the present turn up, once
}

func newSlots(concurrency int) *slots {
	return &slots{places: semaphore.NewWeighted(int64(concurrency)), turn: make(chan struct{}, 1)}
}

// ReserveSlot implements [worker.SlotSupplier].
func (s *slots) ReserveSlot(ctx context.Context, _ worker.SlotReservationInfo) (*worker.SlotPermit, error) {
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	pass := sync.OnceFunc(func() { <-s.turn })
	if err := s.places.Acquire(ctx, 1); err != nil {
		pass()
		return nil, err
	}
	s.places.Release(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pass = pass
	return &worker.SlotPermit{UserData: pass}, nil
}

// ownTurn returns, to an activity that has just begun, what gives its turn up.
func (s *slots) ownTurn() (pass func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pass
}

// ReleaseSlot implements [worker.SlotSupplier].
func (s *slots) ReleaseSlot(info worker.SlotReleaseInfo) { info.Permit().UserData.(func())() }

// TryReserveSlot implements [worker.SlotSupplier].
func (*slots) TryReserveSlot(worker.SlotReservationInfo) *worker.SlotPermit { return nil }

// MarkSlotUsed implements [worker.SlotSupplier].
func (*slots) MarkSlotUsed(worker.SlotMarkUsedInfo) {}

// MaxSlots implements [worker.SlotSupplier].
func (*slots) MaxSlots() int { return 0 }
