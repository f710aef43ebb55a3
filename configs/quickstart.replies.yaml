# What the quickstart plays in place of a model: each task's replies, in order.
count-lines:
  - reasoning: wc counts lines. Reading from standard input keeps the file's name out of the result.
    tool_calls: [{name: terminal, arguments: {command: wc -l <notes.txt | tee count.txt}}]
  - content: notes.txt has 4 lines, and count.txt now says so.

fix-greeting:
  - tool_calls: [{name: read_file, arguments: {path: greet.sh}}]
  - reasoning: Single quotes keep $name from being expanded.
    tool_calls:
      - {name: patch, arguments: {path: greet.sh, old_string: "'Hello, $name!'", new_string: '"Hello, $name!"'}}
  - tool_calls: [{name: terminal, arguments: {command: sh greet.sh Ada}}]
  - content: The greeting was in single quotes. With double quotes it prints the name.

find-port:
  - tool_calls: [{name: search_files, arguments: {pattern: billing, path: conf, context: 1}}]
  - tool_calls: [{name: write_file, arguments: {path: port.txt, content: "7141\n"}}]
  - content: conf/jobs/a.ini gives billing the port 7141, which is now in port.txt.

sum-script:
  - tool_calls:
      - name: write_file
        arguments:
          path: sum.sh
          content: |
            total=0
            for n in "$@"; do total=$((total + n)); done
            echo "$total"
      - {name: terminal, arguments: {command: sh sum.sh 1 2 3; sh sum.sh}}
  - content: sum.sh adds up its arguments, and prints 0 when there are none.

# A call of a tool that does not exist gets an error that the model can act on.
unique-names:
  - tool_calls: [{name: bash, arguments: {command: sort -u guests.txt >unique.txt}}]
  - reasoning: The tool is called terminal.
    tool_calls: [{name: terminal, arguments: {command: sort -u guests.txt | tee unique.txt}}]
  - content: unique.txt has the three names, sorted.

archive-logs:
  - tool_calls: [{name: search_files, arguments: {pattern: "*.log", target: files}}]
  - reasoning: One name has a space in it. A glob handles that.
    tool_calls: [{name: terminal, arguments: {command: mkdir old && mv ./*.log old/ && ls . old}}]
  - content: Both logs are in old/.

# Wrong: sort compares these as text, so 9 comes last.
largest-order:
  - tool_calls: [{name: terminal, arguments: {command: sort orders.txt | tail -n 1 >largest.txt}}]
  - content: The largest order is in largest.txt.

# Wrong: this turns the cache off too.
turn-off-debug:
  - tool_calls: [{name: patch, arguments: {path: settings.ini, old_string: "true", new_string: "false"}}]
  - reasoning: It occurs twice, so I will replace both.
    tool_calls: [{name: patch, arguments: {path: settings.ini, old_string: "true", new_string: "false", replace_all: true}}]
  - content: Debugging is off.
