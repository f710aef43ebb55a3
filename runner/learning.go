package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/volley/volley/internal/agent/memory"
	"github.com/volley/volley/internal/agent/skills"
	"github.com/volley/volley/internal/agent/users"
	"github.com/volley/volley/trajectory"
)

// SkillsConfig describes the skills that each episode starts with.
type SkillsConfig struct {
	Dir         string `yaml:"dir,omitempty"`
	Digest      string `yaml:"digest,omitempty"`       // filled in by a run
	MaxWritten  Size   `yaml:"max_written,omitempty"`  // by one episode; 256KiB if zero
	RemindEvery int    `yaml:"remind_every,omitempty"` // turns; never if zero
}

// MemoryConfig describes the notes that each episode starts with.
type MemoryConfig struct {
	Dir         string `yaml:"dir,omitempty"`
	Digest      string `yaml:"digest,omitempty"`       // filled in by a run
	MaxChars    int    `yaml:"max_chars,omitempty"`    // of each target; [memory.DefaultChars] if zero
	RemindEvery int    `yaml:"remind_every,omitempty"` // turns; never if zero
}

func prepareSkills(_ context.Context, v *variant) (equipper, error) {
	config := &v.job.Agent.Skills
	scripts := slices.Contains(v.job.Agent.Toolsets, "terminal") || slices.Contains(v.job.Agent.Toolsets, "code_execution")
	if !v.acts() && (!scripts || v.job.ScoredFrom != "" && !v.scorers.NeedsSandbox()) { // no sandbox gets their files, so the recorded results will do
		return func(context.Context, *workspace, *kit) error { return nil }, nil
	}
	var c checker
	c.need(config.MaxWritten >= 0 && config.MaxWritten <= 16<<20, "agent.skills.max_written", "must be at most 16MiB")
	c.need(config.RemindEvery >= 0, "agent.skills.remind_every", notNegative)
	library, err := skills.Load(config.Dir)
	if err != nil {
		return nil, fmt.Errorf("agent.skills.dir: %w", err)
	}
	digest := library.Digest()
	c.need(v.job.ScoredFrom == "" || digest == config.Digest, "agent.skills.dir", "has changed since the run, so its sandboxes cannot be made again: restore "+config.Dir)
	if v.job.ReplayOf != "" && digest != config.Digest {
		v.log("warning: the skills in %s have changed since the run", config.Dir)
	}
	config.Digest = digest
	prompt := library.Prompt()
	return func(_ context.Context, w *workspace, k *kit) error {
		options := skills.Options{MaxWritten: int(cmp.Or(config.MaxWritten, 256<<10)), MaxOutput: int(v.job.Agent.MaxToolOutput)}
		if scripts {
			options.Sandbox = w.get
		}
		shelf := skills.NewShelf(library, options)
		k.add(shelf.Tools()...)
		k.learn(prompt, users.Reminder{
			Tool: skills.Manage, Every: config.RemindEvery,
			Words: "If you have found a way that would help in later tasks, or a skill was wrong, use skill_manage now. Then carry on.",
		}, func(learned *trajectory.Learned) { learned.Skills = shelf.Changes() })
		return nil
	}, c.err
}

func prepareMemory(_ context.Context, v *variant) (equipper, error) {
	config := &v.job.Agent.Memory
	var c checker
	c.need(config.MaxChars >= 0 && config.MaxChars <= 1e6, "agent.memory.max_chars", "must be from 1 to 1000000")
	if c.need(config.RemindEvery >= 0, "agent.memory.remind_every", notNegative); c.err != nil {
		return nil, c.err
	}
	maxChars := cmp.Or(config.MaxChars, memory.DefaultChars)
	notes, err := memory.Load(config.Dir, maxChars)
	if err != nil {
		return nil, fmt.Errorf("agent.memory.dir: %w", err)
	}
	config.Digest = notes.Digest()
	return func(_ context.Context, _ *workspace, k *kit) error {
		notebook := memory.NewNotebook(notes, maxChars)
		k.add(notebook.Tool())
		k.learn(notes.Prompt(maxChars), users.Reminder{
			Tool: memory.Name, Every: config.RemindEvery,
			Words: "If you have learnt a fact that would help in later tasks, save it with memory now. Then carry on.",
		}, func(learned *trajectory.Learned) { learned.Notes = notebook.Changes() })
		return nil
	}, nil
}

// learn adds what skills and notes have in common. Subagents may not use the reminder's tool,
// as they run side by side and the outcome would hang on their timing.
func (k *kit) learn(prompt string, reminder users.Reminder, report func(*trajectory.Learned)) {
	k.prompt, k.parentOnly = append(k.prompt, prompt), append(k.parentOnly, reminder.Tool)
	if reminder.Every > 0 {
		k.users = append(k.users, reminder)
	}
	k.done = append(k.done, func() {
		learned := cmp.Or(k.record.Learned, &trajectory.Learned{})
		if report(learned); len(learned.Skills)+len(learned.Notes) > 0 {
			k.record.Learned = learned
		}
	})
}
