package trajectory

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/volley/volley/internal/atomicfile"
	"github.com/volley/volley/internal/jsontext"
)

// ErrInUse means that another process is writing to a run folder.
var ErrInUse = errors.New("in use by another volley")

// Writer adds records to a run folder, which it holds locked. It is safe for concurrent use.
type Writer struct {
	*Run
	lock             *flock.Flock
	finished, failed *appendLog
	converting       errgroup.Group
}

// Create opens a run folder for writing, and makes it if need be. It cuts off what
// a crash left half written. The caller must Close it.
func Create(dir string) (_ *Writer, err error) {
	w := &Writer{Run: &Run{dir}}
	w.converting.SetLimit(1)
	if w.lock, err = lockRun(dir); err != nil {
		return nil, err
	}
	open := func(part string) (*appendLog, error) {
		if err := repairTail(filepath.Join(dir, part)); err != nil {
			return nil, err
		}
		return openLog(filepath.Join(dir, part), shardSuffix, shardLimit)
	}
	if w.finished, err = open(finishedDir); err == nil {
		w.failed, err = open(errorsDir)
	}
	if err == nil {
		err = atomicfile.SyncDir(dir)
	}
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// lockRun takes a lock that dies with this process. It refuses a folder of other things.
func lockRun(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, fmt.Errorf("making the run folder: %w", err)
	}
	if _, err := Open(dir); err != nil {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if name := entry.Name(); name != lockFile && name != ".DS_Store" && name != "lost+found" {
				return nil, fmt.Errorf("%s holds %s, and is not a run folder: name a new or empty folder with --out", dir, name)
			}
		}
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("locking the run folder: %w", err)
	} else if !locked {
		return nil, inUse(dir)
	}
	return lock, nil
}

func inUse(dir string) error {
	return fmt.Errorf("%s is %w: wait for it to end, or name another folder with --out", dir, ErrInUse)
}

// CheckFree returns [ErrInUse] if a Writer holds the folder, and else nil. It changes nothing there.
func CheckFree(dir string) error {
	lock := flock.New(filepath.Join(dir, lockFile), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	if locked, err := lock.TryRLock(); err == nil && !locked {
		return inUse(dir)
	}
	return nil
}

// MoveAside renames a run folder to a free name, which it returns. With no run
// there, it returns "".
func MoveAside(dir string) (string, error) {
	lock, err := lockRun(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := Open(dir); err != nil {
		return "", nil // lockRun has seen that the folder is empty
	}
	for n := 1; ; n++ {
		aside := fmt.Sprintf("%s.old-%d", filepath.Clean(dir), n)
		if _, err := os.Lstat(aside); errors.Is(err, fs.ErrNotExist) {
			return aside, os.Rename(dir, aside)
		} else if err != nil {
			return "", err
		}
	}
}

// Append adds a record: to the failed attempts if its status is error, and else to
// the finished episodes. It does not wait for the disk. If durable is set, it is
// called from another goroutine once the record would survive a loss of power.
func (w *Writer) Append(record *Record, durable func()) error {
	_, _, err := w.append(record, durable)
	return err
}

// Commit is Append, except that it waits for the disk, and says where the record went.
func (w *Writer) Commit(record *Record) (Location, error) {
	durable := make(chan struct{})
	log, at, err := w.append(record, func() { close(durable) })
	if err != nil {
		return Location{}, err
	}
	select {
	case <-durable:
		return Location{new(filepath.Join(filepath.Base(log.dir), filepath.Base(log.path(at.number)))), at.offset}, nil
	case <-log.unsynced.Done():
		return Location{}, context.Cause(log.unsynced)
	}
}

func (w *Writer) append(record *Record, durable func()) (*appendLog, place, error) {
	line, err := jsontext.Line(record.Stored())
	if err != nil {
		return nil, place{}, fmt.Errorf("encoding the record of %s: %w", record.TaskID, err)
	}
	log := w.finished
	if record.Status == StatusError {
		log = w.failed
	}
	at, err := log.append(frameOf(line), durable)
	if err == nil && log == w.finished && at.offset == 0 && at.number > 1 {
		// The shard before is whole, so the end of the run need not wait for it. WriteParquet reports any failure.
		w.converting.TryGo(func() error { return w.convert(log.path(at.number - 1)) })
	}
	return log, at, err
}

// Flush waits until every record is durable. Nothing can be appended afterwards.
func (w *Writer) Flush() (err error) {
	for _, log := range []*appendLog{w.finished, w.failed} {
		if log != nil {
			err = errors.Join(err, log.close())
		}
	}
	_ = w.converting.Wait()
	return err
}

// Close flushes, and gives up the lock.
func (w *Writer) Close() error { return errors.Join(w.Flush(), w.lock.Close()) }
