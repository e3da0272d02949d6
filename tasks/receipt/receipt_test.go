package receipt

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func released(t *testing.T) (*Receipt, []byte) {
	data, err := os.ReadFile("testdata/v1.json")
	require.NoError(t, err)
	r, err := Parse(data)
	require.NoError(t, err)
	return r, data
}

func TestAVersion1ReceiptOpensWhole(t *testing.T) {
	r, data := released(t)
	again, err := json.Marshal(r)
	require.NoError(t, err)
	require.JSONEq(t, string(data), string(again))
	theirs, err := r.Digest.Matches([]byte("key"), []byte("The quick brown fox jumps over the lazy dog"))
	require.NoError(t, err)
	require.True(t, theirs)
}

func TestALaterVersionIsRefused(t *testing.T) {
	_, err := Parse([]byte(`{"version": 2}`))
	require.ErrorContains(t, err, "format version 2")
}

func TestThePageTellsTheResultAndKeepsTextAsText(t *testing.T) {
	r, _ := released(t)
	r.RequestedBy = "<script>alert(1)</script>"
	var page strings.Builder
	require.NoError(t, r.WriteHTML(&page))
	for _, want := range []string{"Incomplete.", "1,234", "1 not confirmed", "Deleted_Segments", "<dt>Rows still matching</dt><dd>0</dd>", "&lt;script&gt;"} {
		require.Contains(t, page.String(), want)
	}
	require.NotContains(t, page.String(), "<script>")
}
