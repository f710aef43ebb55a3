# Eight small tasks that need only a POSIX sh. The tools, the sandbox and the
# scoring are real. The replies are scripted, so no model or key is needed, and
# two of them are wrong on purpose. --model NAME puts a real model in their place.
dataset:
  path: quickstart.jsonl
  files: "{{ files }}"
  solution: "{{ solution }}" # what --agent oracle runs
model:
  script: quickstart.replies.yaml
agent:
  system: You work in a small Unix sandbox. Do the task with your tools, then say briefly what you did.
  max_turns: 12
scorers:
  - kind: command
    run: "{{ check }}" # passes with exit 0; the agent never sees it
    timeout: 20s
concurrency: 8
