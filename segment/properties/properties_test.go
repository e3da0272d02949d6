package properties

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

const sample = "\uFEFF# a comment\r\n! another\r\n\r\n  plain = a b  \r\n" +
	`sp\ a\=ce\u00E9:\u0000\t\\\uD83D\uDE00` + "\n" +
	"long = one,\\\n   two\\, too\nlong = three\nempty =\n"

func TestReadsTheDialect(t *testing.T) {
	for _, p := range []*Properties{Parse([]byte(sample)), Parse(Parse([]byte(sample)).Bytes())} {
		require.Equal(t, []string{"plain", "sp a=ceé", "long", "empty"}, p.Keys())
		for key, want := range map[string]string{"plain": "a b", "sp a=ceé": "\x00\t\\😀", "empty": ""} {
			got, found := p.Get(key)
			require.True(t, found)
			require.Equal(t, want, got)
		}
		require.Equal(t, []string{"one", "two, too", "three"}, p.Strings("long"))
		require.Empty(t, p.Strings("empty"))
	}
}

func TestVersionTwoKeysAreWrittenEscaped(t *testing.T) {
	require.Equal(t, `a\:b\ c = d = e`+"\n", string(Parse([]byte("# version = 2\na:b c = d = e\n")).Bytes()))
}

func TestLatin1(t *testing.T) {
	require.Equal(t, []string{"é"}, Parse([]byte("\xE9 = 1")).Keys())
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Add("# version = 2\n=\\u12\\")
	f.Fuzz(func(t *testing.T, text string) {
		p := Parse([]byte(text))
		for _, key := range p.Keys() {
			require.NotContains(t, p.Strings(key), "")
		}
		if text = strings.Trim(text, " "); text == "" || !utf8.ValidString(text) {
			return
		}
		var written Properties
		written.Set(text, "replaced")
		written.Set(text, text)
		got, _ := Parse(written.Bytes()).Get(text)
		require.Equal(t, text, got)
	})
}
