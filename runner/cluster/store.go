package cluster

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path/filepath"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"
	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	"gocloud.dev/blob/s3blob"
	"gocloud.dev/gcerrors"

	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/runner/internal/part"
)

// store holds each submission under its id. No blob is ever changed.
//
//	ID/brief.zst               the job, and what its dataset needs
//	ID/orders/N.zst            the episodes of batch N, with their tasks
//	ID/earlier/N.zst           records from before the submission, if the job has a notify
//	ID/work/N/TIME-part.zst    replies and records, as a worker gets them
//	ID/work/N/TIME-whole.zst   all of those, when it has done with the batch
//	ID/artifacts/HASH          files that records name
//	folders/HASH.tar           a task's folder, by its content
//
// A schedule's firings share its brief and orders, and each has the rest under an id of its own.
type store struct {
	*blob.Bucket
	page int // keys in one listing. S3 gives no more than 1000, and a folder is walked anew for each page
}

func openStore(ctx context.Context, address string) (*store, error) {
	parsed, err := url.Parse(address)
	var bucket *blob.Bucket
	page := 1000
	switch {
	case err != nil || parsed.User != nil:
		return nil, errors.New("--store must be like file:///shared/volley or s3://bucket/folder, with no password in it")
	case parsed.Scheme == "s3":
		if folder := strings.Trim(parsed.Path, "/"); folder != "" {
			query := parsed.Query()
			query.Set("prefix", folder+"/")
			parsed.Path, parsed.RawQuery = "", query.Encode()
		}
		mux := new(blob.URLMux)
		mux.RegisterBucket(s3blob.Scheme, &s3blob.URLOpener{})
		bucket, err = mux.OpenBucketURL(ctx, parsed)
	case parsed.Scheme == "file" && parsed.Host == "" && filepath.IsAbs(parsed.Path):
		page = 1_000_000
		bucket, err = fileblob.OpenBucket(parsed.Path, &fileblob.Options{CreateDir: true, NoTempDir: true, Metadata: fileblob.MetadataDontWrite})
	default:
		return nil, fmt.Errorf("--store %s must be like file:///shared/volley, with three slashes, or s3://bucket/folder", address)
	}
	if err == nil {
		if _, _, err = bucket.ListPage(ctx, blob.FirstPageToken, 1, &blob.ListOptions{Prefix: "folders/"}); err != nil {
			_ = bucket.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the store %s cannot be used: %w", address, err)
	}
	return &store{bucket, page}, nil
}

func ordersKey(id string, batch int) string { return fmt.Sprintf("%s/orders/%d.zst", id, batch) }

func (s *store) brief(ctx context.Context, id string) (*part.Brief, error) {
	briefs, err := read[part.Brief](ctx, s, id+"/brief.zst")
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(briefs) != 1 {
		return nil, fmt.Errorf("the store does not have the run %s (%w): give every worker and submitter the same --store", id, fs.ErrNotExist)
	} else if err != nil {
		return nil, err
	}
	return &briefs[0], nil
}

// Neither constructor can fail with these options.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithWindowSize(1<<20))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(4<<30))
		return d
	})
)

// pack returns a value as a frame that holds one line. A blob is any number of those.
func pack(value any) ([]byte, error) {
	line, err := jsontext.Line(value)
	return encoder().EncodeAll(line, nil), err
}

func (s *store) put(ctx context.Context, key string, frames []byte) error {
	return s.copyFrom(ctx, key, bytes.NewReader(frames))
}

func (s *store) putOne(ctx context.Context, key string, value any) error {
	frame, err := pack(value)
	if err != nil {
		return err
	}
	return s.put(ctx, key, frame)
}

func (s *store) copyFrom(ctx context.Context, key string, content io.Reader) error {
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	w, err := s.NewWriter(ctx, key, &blob.WriterOptions{ContentType: "application/octet-stream"})
	if err != nil {
		return err
	}
	if _, err = io.Copy(w, content); err != nil {
		abandon() // or Close would give the part a name
	}
	return cmp.Or(err, w.Close())
}

func (s *store) open(ctx context.Context, key string) (io.ReadCloser, error) {
	r, err := s.NewReader(ctx, key, nil)
	if gcerrors.Code(err) == gcerrors.NotFound {
		return nil, fmt.Errorf("the store has no %s: %w", key, fs.ErrNotExist)
	}
	return r, err
}

// read returns the values in a blob.
func read[T any](ctx context.Context, s *store, key string) (values []T, err error) {
	r, err := s.open(ctx, key)
	if err != nil {
		return nil, err
	}
	frames, err := io.ReadAll(r)
	if err = cmp.Or(err, r.Close()); err != nil {
		return nil, err
	}
	lines, err := decoder().DecodeAll(frames, nil)
	for line := range bytes.Lines(lines) {
		var value T
		err = cmp.Or(err, json.Unmarshal(line, &value))
		values = append(values, value)
	}
	if err != nil {
		return nil, fmt.Errorf("%s in the store %w: %w", key, errDamaged, err)
	}
	return values, nil
}

var errDamaged = errors.New("is damaged")

// list returns the keys below a folder, in order. It leaves out a file that is still being written.
func (s *store) list(ctx context.Context, folder string) (keys []string, err error) {
	for token := blob.FirstPageToken; len(token) > 0; {
		var page []*blob.ListObject
		if page, token, err = s.ListPage(ctx, token, s.page, &blob.ListOptions{Prefix: folder + "/"}); err != nil {
			return nil, err
		}
		for _, object := range page {
			if strings.HasSuffix(object.Key, ".zst") {
				keys = append(keys, object.Key)
			}
		}
	}
	return keys, nil
}
