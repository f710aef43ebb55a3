package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/internal/ui"
	"github.com/volley/volley/runner"
)

func newRun(console *ui.Console) *cobra.Command {
	var dry bool
	var tasks []string
	var away submitFlags
	options := runOptions(console)
	cmd := &cobra.Command{
		Use:   "run [JOB]",
		Short: "Run a job, or resume it",
		Long: `Run a job: each task of its dataset goes to an agent in a sandbox of its own, and is scored.
The same command resumes a run that was cut short. Flags beat the job file.`,
		Example: `  volley run quickstart.yaml
  volley run humaneval.yaml --model qwen3-8b --base-url http://localhost:8000/v1 --samples 4
  volley run --dataset sums.jsonl --model gpt-5-mini --scorer number --set 'agent.toolsets=[]'
  volley run humaneval.yaml --set 'sweep.model.name=[qwen3-8b, qwen3-32b]' --dry-run
  volley run humaneval.yaml --task HumanEval/7 --keep-sandbox`,
		Args: arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(tasks) > 0 && !cmd.Flag("samples").Changed { // as a flag, it also beats the variants' own
				_ = cmd.Flags().Set("samples", "1")
			}
			job, err := loadJob(cmd, args)
			if err != nil {
				return err
			}
			if len(tasks) > 0 {
				narrow(job, &options, tasks)
			} else if len(job.Tasks) == 0 && !dry && (options.KeepSandbox || options.Variant != "") {
				return errors.New("--keep-sandbox and --variant are for debugging a task: name it with --task ID")
			}
			if !dry && away.wanted() {
				return away.submit(cmd, console, job, options, strings.Join(args, ""))
			} else if !dry {
				return runJob(cmd, console, job, options, strings.Join(args, ""))
			}
			plans, err := runner.Preview(cmd.Context(), job, options)
			if err == nil {
				ui.Plan(cmd.OutOrStdout(), options.Dir(job), plans)
			}
			return err
		},
	}
	addJobFlags(cmd)
	cmd.Flags().StringVar(&options.Out, "out", "", "the run `FOLDER` (default runs/NAME)")
	cmd.Flags().BoolVar(&options.Fresh, "fresh", false, "move an earlier run aside and start again")
	cmd.Flags().BoolVar(&dry, "dry-run", false, "print the plan and the first request, and run nothing")
	cmd.Flags().StringArrayVar(&tasks, "task", nil, "run only the task with this `ID`, once, into runs/NAME-debug; may be repeated")
	cmd.Flags().StringVar(&options.Variant, "variant", "", "with --task or --dry-run: only the variant of this `NAME`")
	cmd.Flags().BoolVar(&options.KeepSandbox, "keep-sandbox", false, "with --task: leave a copy of the sandbox to look at")
	away.add(cmd)
	return cmd
}

// narrow makes a job run some tasks again, away from its real run.
func narrow(job *runner.Job, options *runner.Options, tasks []string) {
	job.Tasks, job.Shard = tasks, runner.Shard{}
	if options.Out == "" {
		job.Name, options.Fresh = job.Name+"-debug", true
	}
}

func runOptions(console *ui.Console) runner.Options {
	return runner.Options{Log: console.Log, Progress: console.RunProgress, Pull: console.PullProgress}
}

// runJob runs a job that came from file, which may be empty, and says how it went.
func runJob(cmd *cobra.Command, console *ui.Console, job *runner.Job, options runner.Options, file string) error {
	summary, err := runner.Run(cmd.Context(), job, options)
	options.Out = options.Dir(job)
	return sayHowItWent(cmd, console, summary, err, options, file)
}

func sayHowItWent(cmd *cobra.Command, console *ui.Console, summary *runner.Summary, err error, options runner.Options, file string) error {
	console.Close()
	if summary != nil && (summary.Finished > 0 || err == nil) {
		ui.Summary(cmd.OutOrStdout(), summary)
		fmt.Fprint(cmd.ErrOrStderr(), nextSteps(file, options.Out, summary))
	}
	switch {
	case errors.Is(err, context.Canceled):
		console.Log("interrupted; the same command resumes" + unlessFresh(options))
		return reported{err}
	case errors.Is(err, runner.ErrUnfinished):
		return fmt.Errorf("%w\nthe same command resumes%s", err, unlessFresh(options))
	}
	return err
}

func unlessFresh(options runner.Options) string {
	if options.Fresh {
		return ", without --fresh"
	}
	return ""
}

func nextSteps(file, dir string, summary *runner.Summary) string {
	where := ""
	if summary.Variants[0].Mean != nil {
		where = fmt.Sprintf(" --where 'reward >= %v'", summary.Variants[0].PassThreshold)
	}
	steps := fmt.Sprintf("\nRead the episodes:\n  %[1]s show %[2]s\nMake training samples:\n  %[1]s export %[2]s%[3]s --format openai --out train.jsonl\n",
		program(), ui.Word(dir), where)
	if v := summary.Variants; len(v) > 1 {
		steps += fmt.Sprintf("Compare two variants:\n  %s compare %s --base %s --new %s\n", program(), ui.Word(dir), ui.Word(text.Printable(v[0].Name)), ui.Word(text.Printable(v[1].Name)))
	}
	if summary.Scripted && file != "" {
		steps += fmt.Sprintf("Run the same tasks with a real model:\n  %s run %s --model MODEL --base-url URL --out %s\n",
			program(), ui.Word(file), ui.Word(dir+"-real"))
	}
	return steps
}
