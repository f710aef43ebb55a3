package rows

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/fvbommel/sortorder"

	"github.com/volley/volley/internal/text"
)

var (
	// notData matches the files and folders that lie beside shards.
	notData = text.Pattern(`(?i)(^|/)(\.|~\$|(_temporary|_delta_log|__macosx|__pycache__)/)|(\.(md|py|crc|lock|md5|sha256)|~)$|` +
		`(^|/)(_[^./]*|(readme|licen[cs]e|notice|citation)(\.(txt|rst|cff))?|(dataset_infos?|dataset_dict|dataset-metadata|state)\.json|thumbs\.db|desktop\.ini)$`)
	shardName = text.Pattern(`^(.+?)-\d+-of-\d+`)
	splitWord = text.Pattern(`(?i)(?:^|[^a-z])(train|training|test|testing|validation|valid|val|dev|eval)(?:[^a-z]|$)`)
)

// findFiles returns the files that a local source names, in the order to read them.
func findFiles(s Source) ([]file, error) {
	name := cmp.Or(s.Name, s.Path)
	info, err := os.Stat(s.Path)
	switch {
	case s.Config != "":
		return nil, misplaced("config", "a dataset on the hub (hf://)", name)
	case s.Revision != "":
		return nil, misplaced("revision", "a dataset on the hub (hf://)", name)
	case err != nil && strings.Contains(s.Path, "://"):
		return nil, fmt.Errorf("the dataset %s is an address: download it first, or write hf://owner/name for one on the hub", name)
	case err != nil && strings.ContainsAny(s.Path, "*?[{"):
		dir, pattern := splitGlob(s.Path)
		return findShards(s, dir, pattern, false)
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("the dataset %s does not exist: %s", name, hintForMissing(s.Path))
	case err != nil:
		return nil, err
	case info.IsDir():
		return findShards(s, s.Path, "**", true)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("the dataset %s is a pipe or a device: name a file or a folder", name)
	case s.Split != "":
		return nil, misplaced("split", "a folder, a glob or a dataset on the hub", name)
	}
	return []file{{s.Path, name}}, nil
}

// splitGlob starts from the deepest folder that exists, whose name may look like a pattern.
func splitGlob(glob string) (dir, pattern string) {
	for dir = filepath.Dir(glob); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && info.IsDir() {
			break
		}
	}
	pattern, _ = filepath.Rel(dir, glob)
	return dir, filepath.ToSlash(pattern)
}

func findShards(s Source, dir, pattern string, folder bool) ([]file, error) {
	names, err := doublestar.Glob(os.DirFS(dir), pattern, doublestar.WithFilesOnly(), doublestar.WithNoFollow(), doublestar.WithFailOnIOErrors())
	if err != nil {
		return nil, fmt.Errorf("the files of %s cannot be listed (%w): correct dataset.path", s.Path, err)
	}
	if names = slices.DeleteFunc(names, notData().MatchString); len(names) == 0 {
		return nil, fmt.Errorf("there are no data files at %s: correct the path, which in a job file starts from that file's folder", s.Path)
	}
	slices.SortFunc(names, naturally)
	names = slices.Compact(names)
	if s.Split != "" {
		splits := groupBy(names, splitOf)
		if names = splits[s.Split]; names == nil {
			return nil, fmt.Errorf("%s has no split %q: %s", s.Path, s.Split, choices(splits))
		}
	}
	if folder {
		if err := checkAlike(names); err != nil {
			return nil, fmt.Errorf("the folder %s %w", s.Path, err)
		}
	}
	files := make([]file, len(names))
	for i, name := range names {
		full := filepath.Join(dir, name)
		if info, err := os.Stat(full); err != nil || !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%s is not a file, or a link to one: remove it, or leave it out with a glob in dataset.path", full)
		}
		files[i] = file{full, full}
	}
	return files, nil
}

// checkAlike refuses files that may not be the shards of one table.
func checkAlike(names []string) error {
	const glob = "pick files with a glob in dataset.path"
	first := names[0]
	for _, name := range names {
		switch {
		case kindByName(name) != kindByName(first):
			return fmt.Errorf("mixes formats, as in %s and %s: %s", first, name, glob)
		case splitOf(name) != splitOf(first):
			return fmt.Errorf("mixes splits, as in %s and %s: set dataset.split (%s), or %s", first, name, choices(groupBy(names, splitOf)), glob)
		case path.Dir(name) != path.Dir(first) && splitOf(path.Base(name)) != "":
			return fmt.Errorf("has the same split in several folders, as in %s and %s: name one of them, or %s", first, name, glob)
		}
	}
	return nil
}

// splitOf returns the split that a relative path names, or "".
func splitOf(name string) string {
	if shard := shardName().FindStringSubmatch(path.Base(name)); shard != nil && !slices.Contains([]string{"data", "part", "shard"}, shard[1]) {
		return shard[1]
	}
	for _, part := range slices.Backward(strings.Split(name, "/")) {
		if word := splitWord().FindStringSubmatch(part); word != nil {
			return strings.ToLower(word[1])
		}
	}
	return ""
}

// naturally puts 2 before 10.
func naturally(a, b string) int {
	switch {
	case sortorder.NaturalLess(a, b):
		return -1
	case sortorder.NaturalLess(b, a):
		return 1
	}
	return strings.Compare(a, b)
}

func groupBy[T any](items []T, key func(T) string) map[string][]T {
	groups := map[string][]T{}
	for _, item := range items {
		groups[key(item)] = append(groups[key(item)], item)
	}
	return groups
}

func choices[T any](groups map[string]T) string {
	return text.Suggest("", slices.DeleteFunc(slices.Sorted(maps.Keys(groups)), blank))
}

func hintForMissing(path string) string {
	entries, _ := os.ReadDir(filepath.Dir(path))
	var names []string
	for _, entry := range entries {
		if !entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	if near := text.Nearest(filepath.Base(path), names); near != "" {
		return fmt.Sprintf("did you mean %s?", filepath.Join(filepath.Dir(path), near))
	}
	return "correct the path, which in a job file starts from that file's folder"
}
