# Python functions, finished by an agent with tools and scored by tests that it never sees.
#
# humaneval.sample.jsonl has three made-up rows in HumanEval's shape. For the benchmark,
# get data/HumanEval.jsonl.gz from github.com/openai/human-eval (MIT):
#
#   volley run humaneval.yaml --dataset HumanEval.jsonl.gz --model NAME --base-url URL
dataset:
  path: humaneval.sample.jsonl
  prompt: Finish the function {{ entry_point }} in solution.py, as its docstring describes.
  files:
    solution.py: "{{ prompt }}"
  solution: printf %s {{ canonical_solution }} >>solution.py # what --agent oracle runs
agent:
  system: You are a careful Python programmer. Try your code before you finish.
  max_turns: 15
scorers:
  - kind: command
    # The last line must be a nonce that only the end of this file prints, so a solution
    # that exits early earns nothing. The file is gone before the solution runs, and
    # -I keeps the agent's files from standing in for Python's own modules.
    files:
      check.py: |
        __import__("os").remove(__file__)
        __name__ = "solution"
        exec(compile(open("solution.py", "rb").read(), "solution.py", "exec"))
        {{ test }}
        check({{ entry_point }})
        print("\n{{ nonce }}")
    run: python3 -I check.py
    expect: "{{ nonce }}"
    timeout: 20s
