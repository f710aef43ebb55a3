package rows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/volley/volley/internal/hub"
	"github.com/volley/volley/internal/text"
)

const (
	hubScheme = "hf://"
	// converted is the branch where the hub keeps a Parquet copy of a dataset, as CONFIG/SPLIT/0000.parquet.
	converted = "refs/convert/parquet"
	// partial starts the name of a split of which only the start was converted.
	partial = "partial-"
)

var convertedShard = text.Pattern(`^(.+)/([^/]+?)(-part\d+)?/\d+\.parquet$`)

// subset reads the config and split from a path, as the hub's converter or push_to_hub writes it.
func subset(f hub.File) (config, split string) {
	if m := convertedShard().FindStringSubmatch(f.Path); m != nil {
		config, split = m[1], m[2]
	} else if config, split = path.Dir(f.Path), cmp.Or(splitOf(f.Path), "train"); path.Base(config) == split {
		config = path.Dir(config)
	}
	if config == "." || config == "data" {
		config = "default"
	}
	return strings.TrimPrefix(config, "data/"), split
}

func readHub(ctx context.Context, s Source, opts options, emit emit) error {
	repo := strings.TrimSuffix(strings.TrimPrefix(s.Path, hubScheme), "/")
	if strings.Count(repo, "/") > 1 {
		repo = strings.TrimPrefix(repo, "datasets/")
	}
	if !hub.IsName(repo) {
		return fmt.Errorf("%s is not like hf://owner/name: give the rest as dataset.config, dataset.split and dataset.revision", s.Path)
	}
	if err := opts.check(kindParquet, s.Path); err != nil {
		return err
	}
	h, err := hub.Open(hub.Dataset, repo, s.Log)
	if err != nil {
		return at(s.Path, err)
	}
	defer h.Close()
	revisions := []string{s.Revision}
	if s.Revision == "" {
		revisions = []string{converted, "main"} // most private datasets are not converted
	}
	files, err := h.List(ctx, func(path string) bool { return strings.HasSuffix(path, ".parquet") }, revisions...)
	if errors.Is(err, hub.ErrNoRevision) {
		err = fmt.Errorf("%w: correct dataset.revision", err)
	}
	if err == nil {
		files.Files, err = pickSubset(files.Files, s.Config, s.Split)
	}
	if err != nil {
		return at(s.Path, err)
	}
	for _, f := range files.Files {
		name := hubScheme + repo + "/" + text.Line(f.Path, 300)
		local, err := h.Fetch(ctx, files.Revision, f, name)
		if err != nil {
			return at(name, err)
		}
		if err := (file{local, name}).read(ctx, options{kind: kindParquet}, emit); err != nil {
			return err
		}
	}
	return nil
}

// pickSubset returns the shards of one split, in order. What is left unsaid must be the only choice.
func pickSubset(files []hub.File, config, split string) ([]hub.File, error) {
	if len(files) == 0 {
		return nil, errors.New("it has no Parquet files at this revision: download its files, and name them in dataset.path")
	}
	configs := groupBy(files, func(f hub.File) string { name, _ := subset(f); return name })
	if config == "" && configs["default"] != nil {
		config = "default"
	}
	files, err := pickGroup(configs, "config", config)
	if err != nil {
		return nil, err
	}
	splits := groupBy(files, func(f hub.File) string { _, name := subset(f); return name })
	if _, only := subset(files[0]); split == "" && len(splits) == 1 {
		split = strings.TrimPrefix(only, partial)
	}
	if splits[split] == nil && splits[partial+split] != nil {
		return nil, fmt.Errorf("the hub has converted only the start of the split %q: to use that, set dataset.split to %q; for all of it, set dataset.revision to main", split, partial+split)
	}
	files, err = pickGroup(splits, "split", split)
	slices.SortFunc(files, func(a, b hub.File) int { return naturally(a.Path, b.Path) })
	return files, err
}

func pickGroup(groups map[string][]hub.File, key, want string) ([]hub.File, error) {
	for name, files := range groups {
		if name == want || want == "" && len(groups) == 1 {
			return files, nil
		}
	}
	if want == "" {
		return nil, fmt.Errorf("it has several %ss: set dataset.%s (%s)", key, key, choices(groups))
	}
	return nil, fmt.Errorf("it has no %s %q: for dataset.%s, %s", key, want, key, choices(groups))
}
