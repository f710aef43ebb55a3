package datasets

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/volley/volley/internal/expr"
	"github.com/volley/volley/internal/testenv"
)

// FuzzHashRow holds the hash, and the scope that it reads, to a plain way of making them.
func FuzzHashRow(f *testing.F) {
	f.Add([]byte(`{"id":1,"Prompt ":"a<b\u00e9é","prompt":{"z":1.50,"a":[null]},"ID":true,"\u0061":""}`))
	f.Add([]byte(`{ "a" : 1e3 , "a" : "x" }`))
	f.Fuzz(func(t *testing.T, row []byte) {
		var columns map[string]any
		decoder := json.NewDecoder(bytes.NewReader(row))
		if decoder.UseNumber(); !utf8.Valid(row) || !json.Valid(row) || decoder.Decode(&columns) != nil || columns == nil {
			return
		}
		for _, name := range slices.Sorted(maps.Keys(columns)) {
			if _, taken := columns[expr.Fold(name)]; !taken {
				columns[expr.Fold(name)] = columns[name]
				delete(columns, name)
			}
		}
		want := sha256.New()
		testenv.Must(t, json.NewEncoder(want).Encode(columns))
		scope, err := expr.NewScope(row)
		testenv.Must(t, err)
		if got, err := hashRow(scope); err != nil || got != hex.EncodeToString(want.Sum(nil)[:16]) {
			t.Errorf("%s has the hash %s, %v", row, got, err)
		}
	})
}
