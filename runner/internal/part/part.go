// Package part describes the parts of a run that packages serve and cluster are built from, and what passes between them.
// Package runner implements them. They are here so that they are no part of its API.
//
// Where a type has the parameters J and S, they are runner's Job and Summary, which this package cannot import.
package part

import "context"

// Opener opens parts under one set of runner's Options. The caller must Close each.
type Opener[J, S any] interface {
	// Service checks a job as a run does, takes its folder, and keeps that many sandboxes warm. The job may lack a dataset,
	// if all tasks come inline, or a model, if every rollout brings one. If remote is not nil, the episodes run there.
	Service(ctx context.Context, job *J, warm int, remote Remote) (Service[J, S], error)
	// Dispatch checks a job and takes its folder as a run does, but needs no key and no sandbox.
	Dispatch(ctx context.Context, job *J) (Dispatch, error)
	// Crew readies a job in the empty folder Out, as far as trust allows it. It reads no path that the job's dataset or script names.
	Crew(ctx context.Context, brief *Brief, trust Trust) (Crew, error)
	// Intake takes the folder Out. If that has no job yet, it gets the brief's.
	Intake(brief *Brief) (Intake[S], error)
}
