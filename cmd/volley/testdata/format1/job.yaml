dataset: {path: tasks.jsonl}
model: {name: m}
sandbox: {kind: local}
scorers:
  - {kind: command, run: '[ "$(cat word)" = {{ prompt }} ]'}
concurrency: 1
