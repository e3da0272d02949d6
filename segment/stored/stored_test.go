package stored

import (
	"bytes"
	"math"
	"slices"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestStringsOrderAsInJava(t *testing.T) {
	text := rapid.StringOfN(rapid.RuneFrom([]rune{'a', 'b', 'é', 0xD7FF, 0xE000, 0xFF5E, 0x1F600, 0x10FFFF}), 0, 6, -1)
	rapid.Check(t, func(t *rapid.T) {
		shared := text.Draw(t, "shared")
		a, b := shared+text.Draw(t, "a"), shared+text.Draw(t, "b")
		want := slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b)))
		require.Equal(t, want, String.Comparer()([]byte(a), []byte(b)))
		if String.OrdersByBytes([]byte(a)) {
			require.Equal(t, want, bytes.Compare([]byte(a), []byte(b)))
		}
	})
}

func TestTextsRoundTripInAscendingOrder(t *testing.T) {
	for kind, texts := range map[Type][]string{
		Int:        {"-2147483648", "-1", "0", "2147483647"},
		Timestamp:  {"-9223372036854775808", "0", "9223372036854775807"},
		Float:      {"-Infinity", "-1.0E7", "-0.0", "0.0", "1.0E-10", "0.001", "0.1", "9999999.0", "Infinity", "NaN"},
		Double:     {"-1.0E300", "-1.0E-300", "9.9E-4", "1.0", "1.2345678E7", "NaN"},
		BigDecimal: {"-129", "-128", "-0.05", "0", "0.10", "127", "128", "123456789012345678901234567890.5"},
		Bytes:      {"", "00", "00ff", "7f", "80"},
	} {
		var previous []byte
		for _, text := range texts {
			value, err := kind.ParseText(text)
			require.NoError(t, err)
			require.Equal(t, text, string(kind.AppendText(nil, value)))
			if previous != nil {
				require.Negative(t, kind.Comparer()(previous, value), "%s %s", kind, text)
			}
			previous = value
		}
	}
	require.Equal(t, Double.Rank(FromDouble(math.NaN())), Double.Rank(FromLong(-1)), "every NaN is the same")
}

func TestDecimalsAreJavas(t *testing.T) {
	for text, want := range map[string]struct{ bytes, plain string }{
		"-128":     {"\x00\x00\x80", "-128"},
		"128":      {"\x00\x00\x00\x80", "128"},
		"0.000001": {"\x00\x06\x01", "0.000001"},
		"1E-7":     {"\x00\x07\x01", "0.0000001"},
		"-1.2E+3":  {"\xFF\xFE\xF4", "-1200"},
		"0E+2":     {"\xFF\xFE\x00", "0"},
	} {
		value, err := BigDecimal.ParseText(text)
		require.NoError(t, err)
		require.Equal(t, want.bytes, string(value))
		require.Equal(t, want.plain, string(BigDecimal.AppendText(nil, value)))
		require.Equal(t, text, string(BigDecimal.AppendJavaText(nil, value)))
	}
}

func FuzzParseText(f *testing.F) {
	for _, seed := range []string{"12", "-1.5E+3", "NaN", "1e99999", "0aff", "."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for kind := Int; kind <= Bytes; kind++ {
			value, err := kind.ParseText(text)
			if err != nil {
				require.EqualError(t, err, "the text is not of type "+kind.String())
				continue
			}
			again, err := kind.ParseText(string(kind.AppendJavaText(nil, value)))
			require.NoError(t, err)
			require.Zero(t, kind.Comparer()(value, again))
		}
	})
}

func drawValues(t *rapid.T, label string) (values Values, list [][]byte) {
	list = rapid.SliceOf(rapid.SliceOfN(rapid.SampledFrom([]byte{0, 0, 0, 1, 0xFF}), 0, 11)).Draw(t, label)
	for _, value := range list {
		values.Append(value)
	}
	return values, list
}

func TestFirstOutsideAgreesWithCompare(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values, list := drawValues(t, "values")
		for _, low := range list {
			for _, high := range list {
				want := slices.IndexFunc(list, func(v []byte) bool { return bytes.Compare(v, low) < 0 || bytes.Compare(v, high) > 0 })
				if want < 0 {
					want = len(list)
				}
				require.Equal(t, want, values.FirstOutside(0, low, high))
			}
		}
	})
}

func TestAlikeCountsWholeValues(t *testing.T) {
	fixed := Values{Data: []byte("aaabbbcccdddeee"), Width: 3}
	require.Equal(t, 2, fixed.Alike(1, &Values{Data: []byte("bbbcccddx"), Width: 3}, 0))
	require.Equal(t, 1, fixed.Alike(4, &fixed, 4))
	require.Zero(t, fixed.Alike(0, &Values{Data: fixed.Data, Width: 5}, 0))
	require.Zero(t, fixed.Alike(0, &Values{Data: fixed.Data, Width: 3, Padded: true}, 0))
	varied := Values{Data: fixed.Data, Offsets: []uint32{0, 3, 6, 9}}
	require.Equal(t, 1, varied.Alike(0, &Values{Data: fixed.Data, Offsets: []uint32{0, 3, 7, 9}}, 0))
	require.Equal(t, 2, varied.Alike(1, &varied, 1))
}

func TestRanksOfManyAreThoseOfEach(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		kind := rapid.SampledFrom([]Type{Int, Long, Float, Double, Boolean, Timestamp}).Draw(t, "type")
		data := rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 0x7F, 0x80, 0xFF}), 32, 32).Draw(t, "data")
		want := []int64{7}
		for value := range slices.Chunk(data, kind.Width()) {
			want = append(want, kind.Rank(value))
		}
		require.Equal(t, want, kind.AppendRanks([]int64{7}, data))
	})
}
