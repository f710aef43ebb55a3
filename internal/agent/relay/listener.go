package relay

import (
	"bufio"
	"context"
	_ "embed"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/volley/volley/env"
	"github.com/volley/volley/internal/shquote"
	"github.com/volley/volley/internal/text"
)

const patience = time.Minute

//go:embed listener.py
var pythonListener string

// nodeListener is listener.py again.
const nodeListener = `const open = new Map(), send = line => process.stdout.write(line + "\n");
let count = 0;
const server = require("net").createServer({allowHalfOpen: true}, c => {
  const n = String(count++);
  open.set(n, c.setNoDelay());
  c.on("data", d => send(n + " " + d.toString("base64"))).on("end", () => send(n + " ")).on("error", () => send(n + " "));
}).listen(+process.argv[1], "127.0.0.1", () => send("listening on 127.0.0.1:" + server.address().port));
require("readline").createInterface({input: process.stdin}).on("close", () => process.exit()).on("line", line => {
  const [n, data] = line.split(" "), c = open.get(n);
  if (c && data) c.write(Buffer.from(data, "base64")); else if (open.delete(n)) c.end();
});`

// conn is a client's connection to the listener.
type conn interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// program is a way to listen. Its script takes $port, and prints the port that it got.
type program struct {
	name, script string
	// accept hands on each connection, until the listener ends. An error means that the sandbox failed.
	accept func(l *listener, ctx context.Context, handle func(conn)) error
}

// programs has the best first. Python is told to import nothing from the task's folder.
func programs() []program {
	return []program{
		{"python3", "exec python3 -I -S -c " + shquote.Word(pythonListener) + " $port", (*listener).demultiplex},
		{"node", "exec node -e " + shquote.Word(nodeListener) + " $port", (*listener).demultiplex},
		{"socat", socatListener, (*listener).bridge},
	}
}

// listener is a process in a sandbox that takes connections on its loopback.
type listener struct {
	program
	sandbox *env.Sandbox
	process *env.Process
	lines   *bufio.Scanner
	port    int
}

// Check returns [ErrSetup], with the cure, unless a relay can listen in the sandbox.
func Check(ctx context.Context, sandbox *env.Sandbox) error {
	l, err := listen(ctx, sandbox, 0)
	if err != nil {
		return err
	}
	return l.process.Close()
}

// listen takes the first program that works. With port 0 it takes a free one.
func listen(ctx context.Context, sandbox *env.Sandbox, port int) (*listener, error) {
	var problems string
	for _, p := range programs() {
		found, err := sandbox.Run(ctx, env.Command{Script: "command -v " + p.name, Timeout: patience})
		if err != nil {
			return nil, err
		} else if found.ExitCode != 0 {
			continue
		}
		process, err := sandbox.Spawn(ctx, env.Command{Script: fmt.Sprintf("port=%d; %s", port, p.script), Dir: sandbox.Layout().Scratch})
		if err != nil {
			return nil, err
		}
		l := &listener{program: p, sandbox: sandbox, process: process, lines: bufio.NewScanner(process)}
		l.lines.Buffer(nil, 1<<20)
		said := l.awaitPort(ctx)
		if l.port != 0 {
			return l, nil
		}
		_ = process.Close()
		ended, _ := process.Wait(ctx) // it only adds to the message
		problems += fmt.Sprintf(" (%s failed: %s)", p.name, text.Line(text.Tail(said+ended.Output, 300), 300))
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("%w: its calls of the model need python3, node or socat in the sandbox%s: install one in the image, as with `apt-get install socat`", ErrSetup, problems)
}

var listening = regexp.MustCompile(`listening on .*:(\d+)$`)

// awaitPort sets the port, or returns what was printed last.
func (l *listener) awaitPort(ctx context.Context) (said string) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = l.process.Close() })()
	for l.port == 0 && l.lines.Scan() {
		if found := listening.FindStringSubmatch(l.lines.Text()); found != nil {
			l.port, _ = strconv.Atoi(found[1])
		}
		said = text.Tail(strings.TrimSpace(said+" "+l.lines.Text()), 300)
	}
	return said
}

// serve handles each connection on a goroutine, and calls lost when the listener has ended.
// The function that it returns ends the listener and all of those, and waits for them.
func (l *listener) serve(ctx context.Context, handle func(context.Context, conn), lost func(error)) (hangUp func()) {
	ctx, cancel := context.WithCancel(ctx)
	var all sync.WaitGroup
	all.Go(func() {
		lost(l.accept(l, ctx, func(c conn) {
			all.Go(func() {
				defer c.Close()
				defer context.AfterFunc(ctx, func() { _ = c.Close() })()
				handle(ctx, c)
			})
		}))
	})
	return func() {
		cancel()
		_ = l.process.Close()
		all.Wait()
	}
}
