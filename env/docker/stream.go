package docker

import (
	"encoding/binary"
	"io"
	"net"
)

// stream is an attached container's input, and its stdout and stderr together.
// The engine sends those in frames: four bytes of kind, four of length, the data.
type stream struct {
	net.Conn
	frames io.Reader
	left   int // of the current frame
}

func (s *stream) Read(p []byte) (int, error) {
	for s.left == 0 {
		var header [8]byte
		if _, err := io.ReadFull(s.frames, header[:]); err != nil {
			return 0, err
		}
		s.left = int(binary.BigEndian.Uint32(header[4:]))
	}
	n, err := s.frames.Read(p[:min(len(p), s.left)])
	s.left -= n
	return n, err
}
