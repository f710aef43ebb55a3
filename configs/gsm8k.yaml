# Word problems, scored by the last number of the answer.
#
# gsm8k.sample.jsonl has three made-up rows in GSM8K's shape. For the benchmark, get
# grade_school_math/data/test.jsonl from github.com/openai/grade-school-math (MIT):
#
#   volley run gsm8k.yaml --dataset test.jsonl --model NAME --base-url URL
dataset:
  path: gsm8k.sample.jsonl
  prompt: "{{ question }}"
  target: "{{ answer }}"
agent:
  system: Work the problem out step by step. End with a line that holds "####" and the answer as a number.
  toolsets: [] # plain questions, so no sandbox is started
scorers:
  - kind: number
concurrency: 64
