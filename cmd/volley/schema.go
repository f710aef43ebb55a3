package main

import (
	"github.com/spf13/cobra"

	"github.com/volley/volley/runner"
)

func newSchema() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print a JSON Schema of the job file, for editors",
		Long: `Print a JSON Schema of the job file. Editors that use the YAML language server complete and check a job that starts with:

  # yaml-language-server: $schema=job.schema.json`,
		Example: "  volley schema >job.schema.json",
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := cmd.OutOrStdout().Write(runner.JobSchema())
			return err
		},
	}
}
