package rows

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

const (
	maxPage       = 1 << 30 // bytes, unpacked; writers put a thousand long texts in one
	maxPageValues = 1 << 26
)

var (
	errPageTooLarge = fmt.Errorf("a page of the file is larger than %d GiB or %d values, which is the limit: write it with smaller row groups", maxPage>>30, maxPageValues)
	errCodec        = errors.New("write it with snappy, zstd, gzip, brotli or LZ4_RAW")
)

// column reads the values of one leaf in one row group, a page at a time.
type column struct {
	pages     parquet.Pages
	page      parquet.Page
	reader    parquet.ValueReader // of page; nil once it is used up
	buffer    [64]parquet.Value
	values    []parquet.Value // the rest of buffer
	unchecked *io.SectionReader
	codec     format.CompressionCodec
}

func newColumn(r io.ReaderAt, chunk parquet.ColumnChunk, meta *format.ColumnMetaData) *column {
	start := cmp.Or(meta.DictionaryPageOffset, meta.DataPageOffset)
	return &column{pages: chunk.Pages(), codec: meta.Codec, unchecked: io.NewSectionReader(r, start, meta.TotalCompressedSize)}
}

func (c *column) close() {
	parquet.Release(c.page)
	_ = c.pages.Close()
}

// peek returns the next value, which is good until the one after it is asked for, or io.EOF.
func (c *column) peek() (parquet.Value, error) {
	for len(c.values) == 0 {
		if c.reader == nil {
			if err := c.nextPage(); err != nil {
				return parquet.Value{}, err
			}
		}
		n, err := c.reader.ReadValues(c.buffer[:])
		if c.values = c.buffer[:n]; errors.Is(err, io.EOF) {
			c.reader = nil
		} else if err != nil || n == 0 {
			return parquet.Value{}, cmp.Or(err, io.ErrNoProgress)
		}
	}
	return c.values[0], nil
}

func (c *column) take() (parquet.Value, error) {
	v, err := c.peek()
	if err == nil {
		c.values = c.values[1:]
	}
	return v, err
}

func (c *column) nextPage() error {
	for pageType := format.DictionaryPage; pageType == format.DictionaryPage; {
		var err error
		if pageType, err = c.checkPage(); err != nil {
			return err
		}
	}
	page, err := c.pages.ReadPage()
	if err != nil {
		return err
	}
	parquet.Release(c.page)
	c.page, c.reader = page, page.Values()
	return nil
}

// checkPage goes over a page before the library does, which sets no bound on what it unpacks,
// and at damaged LZ4 doubles its buffer until memory runs out.
func (c *column) checkPage() (format.PageType, error) {
	if c.unchecked.Size() <= 0 {
		return 0, io.EOF
	}
	header, start, err := c.pageHeader()
	if err != nil {
		return 0, err
	}
	v2 := header.DataPageHeaderV2
	packed, size := int64(header.CompressedPageSize), int64(header.UncompressedPageSize)
	levels := int64(v2.V.RepetitionLevelsByteLength) + int64(v2.V.DefinitionLevelsByteLength) // these are never packed
	switch {
	case levels < 0 || levels > min(packed, size) || start+packed > c.unchecked.Size():
		return 0, errors.New("a page does not fit its column")
	case max(packed, size) > maxPage || max(header.DataPageHeader.V.NumValues, v2.V.NumValues, header.DictionaryPageHeader.V.NumValues) > maxPageValues:
		return 0, errPageTooLarge
	case c.codec != format.Uncompressed && packed > levels && (!v2.V.IsCompressed.Valid || v2.V.IsCompressed.V):
		err = checkUnpacked(c.codec, io.NewSectionReader(c.unchecked, start+levels, packed-levels), size-levels)
	}
	file, offset, length := c.unchecked.Outer()
	c.unchecked = io.NewSectionReader(file, offset+start+packed, length-start-packed)
	return header.Type, err
}

// pageHeader also returns the header's size, which is large only if its statistics hold long texts.
func (c *column) pageHeader() (format.PageHeader, int64, error) {
	for window := int64(1 << 10); ; window *= 16 {
		var header format.PageHeader
		data := make([]byte, min(window, c.unchecked.Size()))
		_, err := c.unchecked.ReadAt(data, 0)
		n := 0
		if err == nil {
			n, err = decodeThrift(data, &header)
		}
		if err == nil {
			return header, int64(n), nil
		} else if window >= min(MaxRow, c.unchecked.Size()) {
			return header, 0, errors.New("a page has no header")
		}
	}
}

// checkUnpacked sees that a page unpacks, and to no more than its stated size.
func checkUnpacked(codec format.CompressionCodec, page *io.SectionReader, size int64) error {
	packed := make([]byte, page.Size())
	if _, err := io.ReadFull(page, packed); err != nil {
		return io.ErrUnexpectedEOF
	}
	measure := func(r io.Reader, err error) (int, error) {
		if err != nil {
			return 0, err
		}
		n, err := io.Copy(io.Discard, io.LimitReader(r, size+1))
		return int(n), err
	}
	var n int
	var err error
	switch r := bytes.NewReader(packed); codec {
	case format.Snappy:
		n, err = snappy.DecodedLen(packed)
	case format.Lz4Raw:
		n, err = lz4.UncompressBlock(packed, make([]byte, size))
	case format.Gzip:
		n, err = measure(gzip.NewReader(r))
	case format.Brotli:
		n, err = measure(brotli.NewReader(r), nil)
	case format.Zstd:
		n, err = measure(zstd.NewReader(r, zstd.WithDecoderConcurrency(1))) // which starts nothing that needs closing
	default:
		return fmt.Errorf("the file is compressed with %s, which cannot be read: %w", codec, errCodec)
	}
	if err != nil || int64(n) > size {
		return errors.New("a page does not unpack to its stated size")
	}
	return nil
}
