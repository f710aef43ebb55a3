name: job
dataset:
  path: /srv/evals/tasks.jsonl
model:
  name: m
  base_url: http://127.0.0.1:44969/v1
  api: chat
  tries: 6
  backoff: 1s
  idle_timeout: 10m0s
  timeout: 1h0m0s
  outage_timeout: 10m0s
agent:
  kind: loop
  toolsets: [terminal, file]
  max_turns: 30
  timeout: 30m0s
  command_timeout: 3m0s
  max_tool_output: 32KiB
  max_repeats: 5
  wrap_up: true
  nudges: 1
  continuations: 2
  compaction: true
sandbox:
  kind: local
  network: false
  memory: 2GiB
  cpus: 2
  processes: 1024
  setup_timeout: 10m0s
  grading: apart
  max_artifacts: 64MiB
scorers:
- kind: command
  run: '[ "$(cat word)" = {{ prompt }} ]'
pass_threshold: 1
samples: 1
attempts: 3
max_errors: 0
concurrency: 1
