package trajectory

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/volley/volley/internal/testenv"
)

func TestAFullShardGetsItsParquetWhileTheRunGoesOn(t *testing.T) {
	w, err := Create(t.TempDir())
	testenv.Must(t, err)
	defer w.Close()
	w.finished.limit = 1
	for i := range 2 {
		testenv.Must(t, w.Append(sample(i), nil))
	}
	testenv.Must(t, w.Flush())
	if made, _ := os.ReadDir(filepath.Join(w.dir, parquetDir)); len(made) != 1 || made[0].Name() != "00001.parquet" {
		t.Errorf("before WriteParquet there is %v", made)
	}
}

func TestCheckFree(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run")
	testenv.Must(t, CheckFree(dir))
	w, err := Create(dir)
	if testenv.Must(t, err); !errors.Is(CheckFree(dir), ErrInUse) {
		t.Error("the writer was not seen")
	}
	testenv.Must(t, errors.Join(w.Close(), CheckFree(dir)))
}
