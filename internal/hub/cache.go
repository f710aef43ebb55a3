package hub

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/gofrs/flock"

	"github.com/volley/volley/internal/atomicfile"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/text"
)

const (
	maxListPages = 10_000
	maxPageBytes = 64 << 20
)

var (
	errOffline = errors.New("it is not in the cache, and HF_HUB_OFFLINE is set: unset it for one run")
	nextLink   = text.Pattern(`<([^>]*)>[^<]*\brel="?next\b`)
)

// File is an entry in the hub's listing of a repository.
type File struct {
	Type string `json:"type"`
	Path string `json:"path"`
	Size int64  `json:"size"`
	OID  string `json:"oid"` // Git's hash
	LFS  struct {
		OID string `json:"oid"` // the content's SHA-256, for a large file
	} `json:"lfs"`
}

// Listing is the files at a revision.
type Listing struct {
	Revision string `json:"revision"`
	Files    []File `json:"files"`
}

// cachePath hashes its key, so that no name from the server becomes part of a path.
func (h *Repo) cachePath(extension string, key ...string) string {
	sum := sha256.Sum256([]byte(jsontext.String(append(key, h.endpoint.String(), h.page))))
	return filepath.Join(h.cache, hex.EncodeToString(sum[:16])+extension)
}

// List returns the wanted files at the first of revisions that exists. It asks the
// hub, and falls back on its last answer only if it gives none now.
func (h *Repo) List(ctx context.Context, wanted func(path string) bool, revisions ...string) (Listing, error) {
	var known Listing
	path := h.cachePath(".json", revisions...)
	saved, _ := os.ReadFile(path)
	cached := json.Unmarshal(saved, &known) == nil
	tries := maxTries
	switch {
	case h.offline && cached:
		return known, nil
	case h.offline:
		return known, errOffline
	case cached:
		tries = 1
	}
	fresh, err := Listing{}, ErrNoRevision
	for _, revision := range revisions {
		if errors.Is(err, ErrNoRevision) {
			fresh, err = h.listPages(ctx, revision, wanted, tries)
		}
	}
	if cached && ctx.Err() == nil && errors.As(err, new(*transient)) {
		h.log(fmt.Sprintf("the hub does not answer, so the %s %s comes from the cache", h.kind, h.name))
		return known, nil
	}
	if data := jsontext.String(fresh); err == nil && data != string(saved) {
		err = locked(ctx, path, func() error { return atomicfile.WriteBytes(path, []byte(data)) })
	}
	return fresh, err
}

func (h *Repo) listPages(ctx context.Context, revision string, wanted func(string) bool, tries int) (Listing, error) {
	all, seen := Listing{Revision: revision}, map[string]bool{}
	next := fmt.Sprintf("%s/api/%ss/%s/tree/%s?recursive=true", h.endpoint, h.kind, h.name, url.PathEscape(revision))
	for pages := map[string]bool{}; next != ""; {
		if pages[next] || len(pages) == maxListPages {
			return all, errors.New("the hub's list of files does not end: check HF_ENDPOINT")
		}
		pages[next] = true
		var page []File
		err := h.get(ctx, next, tries, func(response *http.Response, body io.Reader) error {
			data, err := io.ReadAll(io.LimitReader(body, maxPageBytes))
			if err != nil {
				return err
			}
			if json.Unmarshal(data, &page) != nil {
				return errors.New("the hub's answer is not a list of files: check HF_ENDPOINT")
			}
			next, err = nextPage(response)
			return err
		})
		if err != nil {
			return all, err
		}
		for _, f := range page {
			if f.Type == "file" && wanted(f.Path) && !seen[f.Path] {
				all.Files, seen[f.Path] = append(all.Files, f), true
			}
		}
	}
	return all, nil
}

func nextPage(response *http.Response) (string, error) {
	link := nextLink().FindStringSubmatch(strings.Join(response.Header.Values("Link"), ","))
	if link == nil {
		return "", nil
	}
	address, err := response.Request.URL.Parse(link[1])
	if err != nil {
		return "", errors.New("the hub's link to the next page of files is broken: check HF_ENDPOINT")
	}
	return address.String(), nil
}

// Fetch returns the path of a file in the cache, and downloads it if it is not there.
// name is what the log calls it.
func (h *Repo) Fetch(ctx context.Context, revision string, f File, name string) (string, error) {
	path := h.cachePath(".blob", cmp.Or(f.LFS.OID, f.OID))
	present := func() bool {
		info, err := os.Stat(path)
		return err == nil && info.Size() == f.Size
	}
	switch {
	case present():
		return path, nil
	case h.offline:
		return "", errOffline
	}
	address := fmt.Sprintf("%s/%s/resolve/%s/%s", h.endpoint, h.page, url.PathEscape(revision), (&url.URL{Path: f.Path}).EscapedPath())
	return path, locked(ctx, path, func() error {
		if present() { // another process got there first
			return nil
		}
		h.log(fmt.Sprintf("downloading %s (%s)", name, units.BytesSize(float64(f.Size))))
		return h.get(ctx, address, maxTries, func(_ *http.Response, body io.Reader) error {
			return atomicfile.Write(path, func(w io.Writer) error { return f.copyVerified(w, body) })
		})
	})
}

func (f File) copyVerified(w io.Writer, body io.Reader) error {
	hash, want := sha256.New(), f.LFS.OID
	if want == "" {
		hash, want = sha1.New(), f.OID
		fmt.Fprintf(hash, "blob %d\x00", f.Size)
	}
	n, err := io.Copy(io.MultiWriter(w, hash), io.LimitReader(body, f.Size+1))
	if err == nil && (n != f.Size || hex.EncodeToString(hash.Sum(nil)) != want) {
		return &transient{cause: "the download does not have the size and hash that the hub lists"}
	}
	return err
}

// locked runs write while no other process writes to path.
func locked(ctx context.Context, path string, write func() error) error {
	lock := flock.New(path + ".lock")
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		_, err = lock.TryLockContext(ctx, 100*time.Millisecond)
	}
	if err != nil {
		return fmt.Errorf("the cache cannot be written (%w): set XDG_CACHE_HOME to a folder that can", err)
	}
	defer lock.Close()
	return write()
}
