package main

import (
	"fmt"
	"math"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/volley/volley/internal/harvest"
	"github.com/volley/volley/internal/ui"
)

func newHarvest(console *ui.Console) *cobra.Command {
	options := harvest.Options{Log: console.Log}
	cmd := &cobra.Command{
		Use:   "harvest RUN...",
		Short: "Gather the skills and notes of well-scored episodes, for the next run",
		Long: `Write the skills and notes that the runs started with into a new folder, with the changes that their
well-scored episodes made. Duplicates are merged, and harvest.json says where each came from.`,
		Example: "  volley harvest runs/skills --out learned\n  volley harvest runs/a runs/b --where 'reward >= 0.8' --out learned",
		Args:    arguments(1, math.MaxInt),
		RunE: func(cmd *cobra.Command, runs []string) error {
			report, err := harvest.Harvest(cmd.Context(), runs, options)
			if console.Close(); err == nil {
				ui.Harvested(cmd.OutOrStdout(), report)
				fmt.Fprintf(cmd.ErrOrStderr(), "Start a run from them with:\n  --set agent.skills.dir=%s --set agent.memory.dir=%s\n",
					ui.Word(filepath.Join(options.Out, "skills")), ui.Word(filepath.Join(options.Out, "memory")))
			}
			return err
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&options.Out, "out", "", "the `FOLDER` to write, which must be new or empty")
	f.StringVar(&options.Where, "where", "", "take the episodes for which `EXPR` is true (default: those that passed)")
	f.Float64Var(&options.Similarity, "similarity", 0.7, "the `SHARE` of common text that makes a duplicate")
	f.IntVar(&options.MaxSkills, "max-skills", 100, "take at most `N` new skills")
	return cmd
}
