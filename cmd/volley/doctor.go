package main

import (
	"github.com/spf13/cobra"

	"github.com/volley/volley/internal/ui"
	"github.com/volley/volley/runner"
)

func newDoctor() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor [JOB]",
		Short: "Say what works here, and how to mend what does not",
		Long: `Check the Docker engine, namespaces, the key and the endpoint. Nothing is spent or pulled.
With a job, check what that job needs, and exit as run would if it cannot run.`,
		Example: "  volley doctor\n  volley doctor humaneval.yaml --model qwen3-8b --base-url http://localhost:8000/v1",
		Args:    arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			report := func(finding runner.Finding) { ui.Finding(cmd.OutOrStdout(), finding) }
			if len(args) == 0 && cmd.Flags().NFlag() == 0 {
				runner.DoctorMachine(cmd.Context(), report)
				return nil
			}
			job, err := loadJob(cmd, args)
			if err != nil {
				return err
			}
			if err := runner.Doctor(cmd.Context(), job, report); err != nil {
				return reported{err}
			}
			return nil
		},
	}
	addJobFlags(cmd)
	return cmd
}
