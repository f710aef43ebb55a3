package relay

import (
	"context"
	"encoding/base64"
	"io"
	"strings"
)

// maxConns is far more than an agent keeps open. A listener that claims more is not believed.
const maxConns = 1024

// demultiplex serves a listener that carries all of its connections on its own stream. Each
// line, either way, is a connection's number, a space, and data in base64. No data is the end of it.
func (l *listener) demultiplex(_ context.Context, handle func(conn)) error {
	open := map[string]*io.PipeWriter{}
	for len(open) <= maxConns && l.lines.Scan() {
		number, encoded, _ := strings.Cut(l.lines.Text(), " ")
		data, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			continue
		}
		if open[number] == nil {
			c := &muxConn{number: number, to: l.process}
			c.PipeReader, open[number] = io.Pipe()
			handle(c)
		}
		if len(data) > 0 {
			_, _ = open[number].Write(data) // its handler may have done with it
		} else {
			_ = open[number].Close()
			delete(open, number)
		}
	}
	return nil
}

type muxConn struct {
	*io.PipeReader
	number string
	to     io.Writer
}

func (c *muxConn) Write(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	if _, err := io.WriteString(c.to, c.number+" "+base64.StdEncoding.EncodeToString(data)+"\n"); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (c *muxConn) CloseWrite() error {
	_, err := io.WriteString(c.to, c.number+" \n")
	return err
}
