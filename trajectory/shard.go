package trajectory

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// A shard is a file of zstd frames, each of which holds one record as a line of JSON.
const (
	shardSuffix = ".jsonl.zst"
	shardLimit  = 128 << 20
	// maxFrame is the most that a frame may expand to.
	maxFrame = 2 << 30
)

var (
	frameMagic = []byte{0x28, 0xb5, 0x2f, 0xfd}

	// No constructor can fail with these options.
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithWindowSize(1<<20))
		return e
	})
	fastEncoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithWindowSize(1<<20), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true), zstd.WithZeroFrames(true))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxFrame))
		return d
	})
)

func frameOf(line []byte) []byte {
	if len(line) <= 4<<10 { // it gains little from larger tables, and would wait for their cache misses
		return fastEncoder().EncodeAll(line, nil)
	}
	return encoder().EncodeAll(line, nil)
}

// DamageError means that a shard is unreadable somewhere other than a torn end.
type DamageError struct {
	Path   string
	Offset int64
	Err    error
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s is damaged at byte %d (%v), and was left as it is: "+
		"restore it from a copy, or move it out of the run folder to run its episodes again", e.Path, e.Offset, e.Err)
}

// errStop ends a scan early without being a failure.
var errStop = errors.New("stop")

// scanShard calls visit with each line, which is valid only during the call. It
// returns the length of the sound part of the file. A torn end, such as a crash or
// a live writer leaves, is passed over if the shard is the last, and else is damage.
func scanShard(path string, last bool, visit func(line []byte, offset int64) error) (int64, error) {
	return scanShardFrom(path, 0, last, visit)
}

// scanShardFrom is scanShard from the start of some frame.
func scanShardFrom(path string, start int64, last bool, visit func(line []byte, offset int64) error) (int64, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	r := bufio.NewReaderSize(io.NewSectionReader(file, start, info.Size()-start), 256<<10)
	var frame, lines []byte
	for offset := start; offset < info.Size(); offset += int64(len(frame)) {
		if frame, err = readFrame(r, frame[:0]); err == nil {
			lines, err = decoder().DecodeAll(frame, lines[:0])
		}
		if err != nil {
			rest, readErr := io.ReadAll(r)
			if readErr == nil && last && isTorn(append(frame, rest...)) {
				return offset, nil
			}
			return offset, &DamageError{path, offset, err}
		}
		for line := range bytes.Lines(lines) {
			if err := visit(line, offset); err != nil {
				return offset, err
			}
		}
	}
	return info.Size(), nil
}

// readFrame appends the next frame to buf, or as much of it as there is.
func readFrame(r *bufio.Reader, buf []byte) ([]byte, error) {
	take := func(n int) error {
		buf = slices.Grow(buf, n)
		got, err := io.ReadFull(r, buf[len(buf):len(buf)+n])
		if buf = buf[:len(buf)+got]; errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		}
		return err
	}
	var header zstd.Header
	peeked, _ := r.Peek(zstd.HeaderMaxSize)
	if err := header.Decode(peeked); err != nil {
		return buf, err
	}
	if header.Skippable {
		return buf, zstd.ErrMagicMismatch
	}
	err := take(header.HeaderSize)
	for final := false; err == nil && !final; {
		if err = take(3); err != nil {
			break
		}
		b := buf[len(buf)-3:]
		block := int(b[0]) | int(b[1])<<8 | int(b[2])<<16
		size := block >> 3
		if block>>1&3 == 1 { // a run of one byte
			size = 1
		}
		final, err = block&1 == 1, take(size)
	}
	if err == nil && header.HasCheckSum {
		err = take(4)
	}
	return buf, err
}

// isTorn reports whether tail is the start of one frame and no more. A loss of
// power may add zeros. A damaged length also runs past the end of the file, but
// then other frames follow.
func isTorn(tail []byte) bool {
	tail = bytes.TrimRight(tail, "\x00")
	if len(tail) <= len(frameMagic) {
		return bytes.HasPrefix(frameMagic, tail)
	}
	if _, err := readFrame(bufio.NewReader(bytes.NewReader(tail)), nil); !errors.Is(err, io.ErrUnexpectedEOF) {
		return false
	}
	for rest := tail[1:]; ; rest = rest[1:] {
		i := bytes.Index(rest, frameMagic)
		if i < 0 {
			return true
		}
		rest = rest[i:]
		if frame, err := readFrame(bufio.NewReader(bytes.NewReader(rest)), nil); err == nil {
			if _, err := decoder().DecodeAll(frame, nil); err == nil {
				return false
			}
		}
	}
}

// repairTail cuts a torn end off the last shard in dir, and makes the rest durable.
func repairTail(dir string) error {
	paths, err := listFiles(dir, shardSuffix)
	if err != nil || len(paths) == 0 {
		return err
	}
	path := paths[len(paths)-1]
	sound, err := scanShard(path, true, func([]byte, int64) error { return nil })
	if err != nil {
		return err
	}
	if sound == 0 {
		return os.Remove(path)
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Truncate(sound), file.Sync(), file.Close())
}
