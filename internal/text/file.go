package text

import (
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	encodings "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadFile refuses a file of more than limit bytes, which is a whole number of MiB. It reads little more than that of a pipe.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > limit {
		return nil, TooLarge(path, limit)
	}
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return nil, TooLarge(path, limit)
	}
	return data, err
}

// TooLarge returns the error for a file that is past its limit.
func TooLarge(name string, limit int64) error {
	return fmt.Errorf("%s is larger than %d MiB, which is the limit: see that it is the right file", name, limit>>20)
}

// Decode returns the text of a small file, saved as UTF-8, UTF-16 with its mark, or else Windows-1252.
func Decode(data []byte) string {
	usual := encodings.UTF8
	if !utf8.Valid(data) {
		usual = charmap.Windows1252
	}
	decoded, _, _ := transform.Bytes(encodings.BOMOverride(usual.NewDecoder()), data) // they replace what they cannot read
	return string(decoded)
}
