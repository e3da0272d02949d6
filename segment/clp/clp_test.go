package clp_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/segpurge/segpurge/segment/clp"
	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/stored"
)

var layouts = []string{"v1", "v2", "v2-plain"}

// builtByPinot returns an index and the messages that Pinot was given for it.
func builtByPinot(t testing.TB, layout string) (payload []byte, messages []string) {
	text, err := os.ReadFile("testdata/messages.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &messages))
	for i := 0; layout == "v2-plain" && i < 8200; i++ {
		messages = append(messages, fmt.Sprintf("id=x%d", i))
	}
	payload, err = os.ReadFile("testdata/" + layout + ".bin")
	require.NoError(t, err)
	return payload, messages
}

func decode(payload []byte, docs int) (messages []string, err error) {
	index, err := clp.Open(payload, docs)
	if err != nil {
		return nil, err
	}
	err = index.Each(func(_ int, message []byte) error {
		messages = append(messages, string(message))
		return nil
	})
	return messages, err
}

func TestReadsWhatPinotWrote(t *testing.T) {
	for _, layout := range layouts {
		t.Run(layout, func(t *testing.T) {
			payload, want := builtByPinot(t, layout)
			got, err := decode(payload, len(want))
			require.NoError(t, err)
			require.Equal(t, want, got)

			index, err := clp.Open(payload, len(want))
			require.NoError(t, err)
			var some stored.Values
			require.NoError(t, index.Values(4, 6, &some))
			require.Equal(t, want[4:6], []string{string(some.At(0)), string(some.At(1))})
			require.Equal(t, 2, some.Len())
		})
	}
}

func TestEditsChangeOnlyTheirDocs(t *testing.T) {
	for _, layout := range layouts {
		payload, messages := builtByPinot(t, layout)
		index, err := clp.Open(payload, len(messages))
		require.NoError(t, err)
		t.Run(layout, rapid.MakeCheck(func(t *rapid.T) {
			docs := roaring.BitmapOf(rapid.SliceOfN(rapid.Uint32Range(0, 9), 0, 9).Draw(t, "docs")...)
			replacement := rapid.SampledFrom([]string{"null", "", "é \x11"}).Draw(t, "replacement")
			var kept []string
			replaced := slices.Clone(messages)
			for doc, message := range messages {
				if docs.ContainsInt(doc) {
					replaced[doc] = replacement
				} else {
					kept = append(kept, message)
				}
			}
			holds := func(want []string) func([]byte, error) {
				return func(edited []byte, err error) {
					require.NoError(t, err)
					require.Equal(t, payload[:10], edited[:10], "magic and version")
					got, err := decode(edited, len(want))
					require.NoError(t, err)
					require.Equal(t, want, got)
				}
			}
			holds(kept)(index.Filter(docs))
			holds(replaced)(index.Replace(docs, []byte(replacement)))
		}))
	}
}

func TestDictionariesForgetPurgedText(t *testing.T) {
	for _, layout := range []string{"v1", "v2"} {
		payload, messages := builtByPinot(t, layout)
		index, err := clp.Open(payload, len(messages))
		require.NoError(t, err)
		filtered, err := index.Filter(roaring.BitmapOf(0, 1, 4))
		require.NoError(t, err)
		replaced, err := index.Replace(roaring.BitmapOf(0, 1, 4), []byte("null"))
		require.NoError(t, err)
		for _, purged := range []string{"bob42", "10.0.0.1", "secretphrase", "4111x"} {
			require.Contains(t, string(payload), purged)
			require.NotContains(t, string(filtered), purged)
			require.NotContains(t, string(replaced), purged)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, layout := range layouts {
		payload, messages := builtByPinot(t, layout)
		for size := range min(len(payload), 2000) {
			_, err := decode(payload[:size], len(messages))
			require.ErrorIs(t, err, fault.ErrCorrupt)
		}
		_, err := decode(payload, len(messages)+1)
		require.ErrorIs(t, err, fault.ErrCorrupt)

		index, err := clp.Open(payload, len(messages))
		require.NoError(t, err)
		_, err = index.Filter(roaring.Flip(roaring.New(), 0, uint64(len(messages))))
		require.ErrorIs(t, err, fault.ErrUnsupported)

		payload[9] = 3
		_, err = clp.Open(payload, len(messages))
		require.ErrorIs(t, err, fault.ErrUnsupported)
	}
}

func FuzzFilter(f *testing.F) {
	for _, layout := range layouts {
		payload, messages := builtByPinot(f, layout)
		f.Add(payload, uint16(len(messages)))
	}
	f.Fuzz(func(t *testing.T, payload []byte, docs uint16) {
		before, err := decode(payload, int(docs))
		if err != nil || docs < 2 {
			return
		}
		index, err := clp.Open(payload, int(docs))
		require.NoError(t, err)
		if filtered, err := index.Filter(roaring.BitmapOf(0)); err == nil {
			after, err := decode(filtered, int(docs)-1)
			require.NoError(t, err)
			require.Equal(t, before[1:], after)
		}
	})
}
