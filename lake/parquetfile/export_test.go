package parquetfile

import "github.com/parquet-go/parquet-go/format"

// WithoutChecksums returns a file whose pages have no CRC, so that damage to them reaches the decoders.
func WithoutChecksums(f *File, data []byte) []byte {
	for _, group := range f.footer.Groups {
		for _, chunk := range group.Chunks {
			for rest := data[chunk.Meta.start():][:chunk.Meta.CompressedBytes]; len(rest) > 0; {
				var header pageHeader
				size, _ := unmarshal(rest, &header, "page header")
				// The CRC follows the type and two sizes. Turning its type from I32 to I64 makes readers skip it.
				rest[len(marshal(&struct {
					Type            format.PageType `thrift:"1,required"`
					Bytes           int32           `thrift:"2,required"`
					CompressedBytes int32           `thrift:"3,required"`
				}{header.Type, header.Bytes, header.CompressedBytes}))-1]++
				rest = rest[size+int(header.CompressedBytes):]
			}
		}
	}
	return data
}
