package delta

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/lake/parquetfile"
	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/segstore"
)

// EncodeZ85 lets the tests outside the package write an inline vector.
var EncodeZ85 = encodeZ85

func TestZ85MatchesItsSpecification(t *testing.T) {
	data := []byte{0x86, 0x4F, 0xD2, 0x6F, 0xB5, 0x59, 0xF7, 0x5B}
	require.Equal(t, "HelloWorld", encodeZ85(data))
	decoded, ok := decodeZ85("HelloWorld")
	require.True(t, ok)
	require.Equal(t, data, decoded)
	for _, bad := range []string{"Hell", "Hell~", "#####"} {
		_, ok := decodeZ85(bad)
		require.False(t, ok, bad)
	}
}

func TestPathsResolve(t *testing.T) {
	folder, err := segstore.Open(t.Context(), "/lake/t", segstore.Options{})
	require.NoError(t, err)
	store := &storage{Store: folder}
	for uri, want := range map[string]place{
		"a%20b/c+d.parquet": "a b/c+d.parquet", "at=10%253A00/x": "at=10%3A00/x", "./x": "x", "at=a:/x": "at=a:/x",
		"file:/lake/t/x": "x", "file:///lake/t/x": "x", "/lake/t/x": "x", "../t/x": "x",
		"/lake/t2/x": "/lake/t2/x", "../t2/x": "/lake/t2/x", "file:/lake/t/../u/x": "/lake/u/x",
		"s3a://bucket/t/x": "s3://bucket/t/x", "gs://bucket/x": "gs://bucket/x",
	} {
		got, err := store.resolve(uri)
		require.NoError(t, err)
		require.Equal(t, want, got, uri)
		if want.inside() {
			got, _ = store.resolve(toURI(string(want)))
			require.Equal(t, want, got)
		}
	}
}

func TestPartitionValuesParse(t *testing.T) {
	parse := func(kind, text string) predicate.Value {
		value, ok := (&column{Column: primitives[kind]}).parse(text)
		require.True(t, ok, text)
		return value
	}
	require.EqualValues(t, -1, parse("date", "1969-12-31").Int)
	require.EqualValues(t, 1_000_005, parse("timestamp", "1970-01-01 00:00:01.000005").Int)
	require.EqualValues(t, 0, parse("timestamp", "1970-01-01T01:00:00+01:00").Int)
	require.Equal(t, float64(float32(0.1)), parse("float", "0.1").Float)
	for text, want := range map[string]string{"-12.50": "-12.50", "0E-8": "0.00000000", "1.5E+3": "1500"} {
		require.Equal(t, want, parquetfile.DecimalText(parse("decimal", text).Bytes))
	}
	for _, tooLarge := range []string{"1E200", strings.Repeat("9", 50), strings.Repeat("0", 101)} {
		_, ok := (&column{Column: primitives["decimal"]}).parse(tooLarge)
		require.False(t, ok, tooLarge)
	}
}

func TestRetentionSettings(t *testing.T) {
	for text, want := range map[string]string{"": "168h0m0s", "interval 1 WEEK 2 days": "216h0m0s", "36 hours": "36h0m0s", "1 month": "", "7": ""} {
		kept, err := (&layout{settings: map[string]string{"delta.deletedfileretentionduration": text}}).retention(nil)
		if want == "" {
			require.ErrorContains(t, err, "deletedFileRetentionDuration")
		} else {
			require.Equal(t, want, kept.files.String())
		}
	}
}
