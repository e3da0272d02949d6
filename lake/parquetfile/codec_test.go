package parquetfile

import (
	"bytes"
	"testing"

	"github.com/parquet-go/parquet-go/format"
	"github.com/stretchr/testify/require"
)

func TestAnLZ4PageThatClaimsToBeEmptyIsAnError(t *testing.T) {
	block := bytes.Repeat([]byte{0x30}, 63)
	require.Error(t, decompress(format.Lz4Raw, nil, block))
	require.Error(t, decompress(format.Lz4, nil, append([]byte{0, 0, 0, 1, 0, 0, 0, 63}, block...)))
}
