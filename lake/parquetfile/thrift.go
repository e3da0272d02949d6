package parquetfile

import (
	"errors"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// These structs stand in for those of package format that cannot tell an absent field from zero: written back, an
// unknown null count would become a claim that there are no nulls. A field that they leave out is never written, which
// is how page statistics go.

type footer struct {
	Version      int32                       `thrift:"1,required"`
	Schema       thrift.Slice[schemaElement] `thrift:"2,required"`
	Rows         int64                       `thrift:"3,required"`
	Groups       thrift.Slice[rowGroup]      `thrift:"4,required"`
	Properties   thrift.Slice[property]      `thrift:"5,optional"`
	CreatedBy    string                      `thrift:"6,optional"`
	ColumnOrders thrift.Slice[columnOrder]   `thrift:"7,optional"`
	Encryption   thrift.Null[struct{}]       `thrift:"8,optional"`
}

type property struct {
	Key   string              `thrift:"1,required"`
	Value thrift.Null[string] `thrift:"2,optional"`
}

type columnOrder struct {
	TypeDefined thrift.Null[struct{}] `thrift:"1,optional"`
	IEEETotal   thrift.Null[struct{}] `thrift:"2,optional"`
}

type schemaElement struct {
	Type       thrift.Null[format.Type]                `thrift:"1,optional"`
	TypeLength thrift.Null[int32]                      `thrift:"2,optional"`
	Repetition thrift.Null[format.FieldRepetitionType] `thrift:"3,optional"`
	Name       string                                  `thrift:"4,required"`
	Children   thrift.Null[int32]                      `thrift:"5,optional"`
	Converted  thrift.Null[deprecated.ConvertedType]   `thrift:"6,optional"`
	Scale      thrift.Null[int32]                      `thrift:"7,optional"`
	Precision  thrift.Null[int32]                      `thrift:"8,optional"`
	FieldID    thrift.Null[int32]                      `thrift:"9,optional"`
	Logical    thrift.Null[format.LogicalType]         `thrift:"10,optional"`
}

type rowGroup struct {
	Chunks          thrift.Slice[columnChunk]          `thrift:"1,required"`
	Bytes           int64                              `thrift:"2,required"`
	Rows            int64                              `thrift:"3,required"`
	Sorting         thrift.Slice[format.SortingColumn] `thrift:"4,optional"`
	Offset          int64                              `thrift:"5,optional"`
	CompressedBytes int64                              `thrift:"6,optional"`
}

type columnChunk struct {
	ExternalPath      string                `thrift:"1,optional"`
	FileOffset        int64                 `thrift:"2,required"`
	Meta              chunkMeta             `thrift:"3,optional"`
	OffsetIndexOffset int64                 `thrift:"4,optional"`
	OffsetIndexLength int32                 `thrift:"5,optional"`
	ColumnIndexOffset int64                 `thrift:"6,optional"`
	ColumnIndexLength int32                 `thrift:"7,optional"`
	Encryption        thrift.Null[struct{}] `thrift:"8,optional"`
}

type chunkMeta struct {
	Type             format.Type                            `thrift:"1,required"`
	Encodings        thrift.Slice[format.Encoding]          `thrift:"2,required"`
	Path             thrift.Slice[string]                   `thrift:"3,required"`
	Codec            format.CompressionCodec                `thrift:"4,required"`
	Values           int64                                  `thrift:"5,required"`
	Bytes            int64                                  `thrift:"6,required"`
	CompressedBytes  int64                                  `thrift:"7,required"`
	DataOffset       int64                                  `thrift:"9,required"`
	DictionaryOffset int64                                  `thrift:"11,optional"`
	Statistics       thrift.Null[statistics]                `thrift:"12,optional"`
	PageCounts       thrift.Slice[format.PageEncodingStats] `thrift:"13,optional"`
	BloomOffset      int64                                  `thrift:"14,optional"`
	BloomLength      int32                                  `thrift:"15,optional"`
}

// start is where the chunk's first page lies. Some writers give 0 for a page that does not exist.
func (m *chunkMeta) start() int64 {
	if m.DictionaryOffset > 0 && (m.DictionaryOffset < m.DataOffset || m.DataOffset == 0) {
		return m.DictionaryOffset
	}
	return m.DataOffset
}

type statistics struct {
	SignedMax thrift.Null[[]byte] `thrift:"1,optional"`
	SignedMin thrift.Null[[]byte] `thrift:"2,optional"`
	Nulls     thrift.Null[int64]  `thrift:"3,optional"`
	Max       thrift.Null[[]byte] `thrift:"5,optional"`
	Min       thrift.Null[[]byte] `thrift:"6,optional"`
	MaxExact  thrift.Null[bool]   `thrift:"7,optional"`
	MinExact  thrift.Null[bool]   `thrift:"8,optional"`
}

type pageHeader struct {
	Type            format.PageType                          `thrift:"1,required"`
	Bytes           int32                                    `thrift:"2,required"`
	CompressedBytes int32                                    `thrift:"3,required"`
	CRC             thrift.Null[int32]                       `thrift:"4,optional"`
	V1              thrift.Null[pageHeaderV1]                `thrift:"5,optional"`
	Dictionary      thrift.Null[format.DictionaryPageHeader] `thrift:"7,optional"`
	V2              thrift.Null[pageHeaderV2]                `thrift:"8,optional"`
}

type pageHeaderV1 struct {
	Values      int32           `thrift:"1,required"`
	Encoding    format.Encoding `thrift:"2,required"`
	DefEncoding format.Encoding `thrift:"3,required"`
	RepEncoding format.Encoding `thrift:"4,required"`
}

type pageHeaderV2 struct {
	Values     int32             `thrift:"1,required"`
	Nulls      int32             `thrift:"2,required"`
	Rows       int32             `thrift:"3,required"`
	Encoding   format.Encoding   `thrift:"4,required"`
	DefBytes   int32             `thrift:"5,required"`
	RepBytes   int32             `thrift:"6,required"`
	Compressed thrift.Null[bool] `thrift:"7,optional"`
}

const (
	maxThriftDepth = 16
	maxThriftList  = 1 << 21
)

var (
	compact         thrift.CompactProtocol
	errThriftBounds = errors.New("thrift structure out of bounds")
)

// boundedReader checks list sizes and nesting, both of which the thrift decoder takes on trust.
type boundedReader struct {
	thrift.BytesReader
	size int
	// open has, for each level of nesting, the number of structs still to end.
	open []int32
}

func (r *boundedReader) ReadField() (thrift.Field, error) {
	field, err := r.BytesReader.ReadField()
	switch {
	case err != nil:
	case field.Type == thrift.STRUCT:
		err = r.enter(1)
	case field.Type == thrift.MAP || field.Type == thrift.SET:
		err = errThriftBounds
	case field.Type == thrift.STOP && len(r.open) > 0:
		last := len(r.open) - 1
		if r.open[last]--; r.open[last] == 0 {
			r.open = r.open[:last]
		}
	}
	return field, err
}

func (r *boundedReader) ReadList() (thrift.List, error) {
	list, err := r.BytesReader.ReadList()
	switch {
	case err != nil || list.Size == 0:
	case int(list.Size) > min(r.size-r.BytesRead(), maxThriftList),
		list.Type == thrift.LIST, list.Type == thrift.MAP, list.Type == thrift.SET:
		err = errThriftBounds
	case list.Type == thrift.STRUCT:
		err = r.enter(list.Size)
	}
	return list, err
}

// Discard is how the decoder skips a binary field. Without it the decoder would skip in a copy, and not move on.
func (r *boundedReader) Discard(n int) (int, error) {
	return r.BytesReader.(interface{ Discard(int) (int, error) }).Discard(n)
}

func (r *boundedReader) enter(structs int32) error {
	if len(r.open) == maxThriftDepth {
		return errThriftBounds
	}
	r.open = append(r.open, structs)
	return nil
}

// unmarshal decodes one struct from the front of data, which it may keep views of, and returns the bytes used.
func unmarshal(data []byte, into any, what string) (int, error) {
	reader := &boundedReader{BytesReader: compact.NewReaderFromBytes(data), size: len(data)}
	if thrift.NewDecoder(reader).Decode(into) != nil {
		return 0, damaged("its %s cannot be decoded", what)
	}
	return reader.BytesRead(), nil
}

// marshal cannot fail: it writes to memory, and only this package's structs.
func marshal(value any) []byte {
	data, err := thrift.Marshal(&compact, value)
	if err != nil {
		panic(err)
	}
	return data
}
