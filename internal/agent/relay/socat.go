package relay

import (
	"context"
	"regexp"

	"github.com/volley/volley/env"
)

// socatListener cannot put several connections on one stream. It parks each on a
// Unix socket and prints its name, among the notes that also give the port.
const socatListener = `export park='echo parked $$ >&2; exec socat - UNIX-LISTEN:parked$$,unlink-early'
exec socat -d -d "TCP4-LISTEN:$port,bind=127.0.0.1,reuseaddr,backlog=128,nodelay,fork,max-children=32" 'SYSTEM:eval $park' 2>&1`

var parked = regexp.MustCompile(`^parked (\d+)$`)

// bridge fetches each parked connection with a process of its own.
func (l *listener) bridge(ctx context.Context, handle func(conn)) error {
	for l.lines.Scan() {
		found := parked.FindStringSubmatch(l.lines.Text())
		if found == nil {
			continue
		}
		process, err := l.sandbox.Spawn(ctx, env.Command{
			Script: "exec socat - UNIX-CONNECT:parked" + found[1] + ",retry=3000,interval=0.01", Dir: l.sandbox.Layout().Scratch,
		})
		if err != nil {
			return err
		}
		handle(process)
	}
	return nil
}
