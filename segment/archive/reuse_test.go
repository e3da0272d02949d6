package archive

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"flag"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/require"
)

var rounds = flag.Int("rounds", 15, "random archives to repack")

// gzipOf has the text in one file, and ends a block every so many bytes if that is not 0.
func gzipOf(t *testing.T, text []byte, members, blockSize int) []byte {
	var plain, packed bytes.Buffer
	files := tar.NewWriter(&plain)
	require.NoError(t, files.WriteHeader(&tar.Header{Name: "s/a", Size: int64(len(text))}))
	_, err := files.Write(text)
	require.NoError(t, err)
	require.NoError(t, files.Close())
	for member := range slices.Chunk(plain.Bytes(), plain.Len()/members+1) {
		w := gzip.NewWriter(&packed)
		for part := range slices.Chunk(member, cmp.Or(blockSize, len(member))) {
			_, err := w.Write(part)
			require.NoError(t, err)
			require.NoError(t, w.Flush())
		}
		require.NoError(t, w.Close())
	}
	return packed.Bytes()
}

func originalOf(t *testing.T, r io.Reader) (original Original) {
	_, err := Walk(r, func(f File) error {
		blocks := f.KeepBlocks(nil)
		text, err := io.ReadAll(f)
		original = blocks.Of(text, 0)
		return err
	})
	require.NoError(t, err)
	return original
}

// repack returns the new archive, which the standard library has read, and how much of the text was reused.
func repack(t *testing.T, text []byte, original Original) (archive []byte, share float64) {
	var packer Packer
	defer packer.Free()
	reused := packer.Reuse(text, original)
	for _, s := range reused {
		share += float64(s.end-s.start) / float64(len(text))
	}
	content, err := packer.Pack(text, reused)
	require.NoError(t, err)
	joined, err := packer.Join("s", time.Unix(0, 0), []Entry{{"a", content}})
	require.NoError(t, err)
	var out bytes.Buffer
	_, err = joined.WriteTo(&out)
	require.NoError(t, err)

	unzipped, err := gzip.NewReader(bytes.NewReader(out.Bytes()))
	require.NoError(t, err)
	plain, err := io.ReadAll(unzipped)
	require.NoError(t, err)
	require.True(t, bytes.HasPrefix(plain[2*tarBlock:], text))
	walked, err := contents(joined.Walk)
	require.NoError(t, err)
	require.True(t, walked["a"] == string(text))
	return out.Bytes(), share
}

func TestBlocksAreReusedAroundChanges(t *testing.T) {
	old := logLines(6 << 20)
	changes := map[string][]byte{
		"nothing":      old,
		"three cuts":   slices.Concat(old[:1<<20], old[1<<20+7:3<<20], old[3<<20+900:5<<20], old[5<<20+1:]),
		"a long cut":   slices.Concat(old[:1<<20], old[2<<20:]),
		"an insertion": slices.Concat(old[:2<<20], noise(500, 0xFF), old[2<<20:]),
		"one byte":     slices.Concat(old[:2<<20], []byte{0}, old[2<<20+1:]),
	}
	for name, archive := range map[string][]byte{
		"plain": gzipOf(t, old, 1, 0), "members": gzipOf(t, old, 3, 0), "flushed": gzipOf(t, old, 1, 50_001),
	} {
		original := originalOf(t, bytes.NewReader(archive))
		for change, text := range changes {
			packed, share := repack(t, text, original)
			require.Greater(t, share, 0.6, "%s, %s", name, change)
			_, share = repack(t, text, originalOf(t, bytes.NewReader(packed)))
			require.Greater(t, share, 0.6, "%s, %s, from our own archive", name, change)
		}
	}
}

func TestNoBlockIsReusedThatHoldsOrFollowsARemovedValue(t *testing.T) {
	old := logLines(2 << 20)
	random, secret := rand.New(rand.NewPCG(1, 1)), []byte("user=erase-me")
	for range 10 {
		at := random.IntN(len(old))
		original := originalOf(t, bytes.NewReader(gzipOf(t, slices.Concat(old[:at], secret, old[at:]), 1, 40_000)))
		var packer Packer
		reused := packer.Reuse(old, original)
		require.NotEmpty(t, reused)
		for _, s := range reused {
			require.True(t, s.end <= at+len(secret) && bytes.Equal(old[:s.end], original.text[:s.end]) || s.start-window >= at-len(secret),
				"%d to %d was reused, and the value lay at %d", s.start, s.end, at)
		}
		packer.Free()
	}
}

func TestReuseInTextThatRepeatsOrIsNew(t *testing.T) {
	zeros := make([]byte, 3<<20)
	original := originalOf(t, bytes.NewReader(gzipOf(t, zeros, 1, 50_000)))
	for _, size := range []int{packFrom, window + 1, 1 << 20, len(zeros) - 1} {
		repack(t, zeros[:size], original)
	}
	_, share := repack(t, noise(1<<20, 0x0F), original)
	require.Zero(t, share)
}

func TestKeptBlocksAreBoundedAndTheSameHoweverTheArchiveArrives(t *testing.T) {
	text := slices.Concat(noise(300_000, 0xFF), noise(1<<20, 0x0F), logLines(1<<20))
	archive := gzipOf(t, text, 1, 0)
	whole := originalOf(t, bytes.NewReader(archive))
	require.NotEmpty(t, whole.blocks)
	require.Greater(t, whole.blocks[0].end, int64(300_000), "stored blocks are not kept")
	require.LessOrEqual(t, int64(len(whole.bits)), KeptSize(int64(len(text))))
	require.Equal(t, whole.Blocks, originalOf(t, iotest.OneByteReader(bytes.NewReader(archive))).Blocks)
}

func TestBitsMoveFromAnyBitToAnyOther(t *testing.T) {
	bits := noise(32, 0xFF)
	for first := range 16 {
		for size := 1; size < 200; size++ {
			want := make([]byte, (size+storedHeaderBits+7)/8)
			for i := range size {
				want[i/8] |= bits[(first+i)/8] >> ((first + i) % 8) & 1 << (i % 8)
			}
			var packer Packer
			copy(packer.room(64), bytes.Repeat([]byte{0xFF}, 64))
			packer.memory.Reset()
			require.Equal(t, append(want, storedLength...), packer.moveBits(bits, int64(first), int64(first+size)))
		}
	}
}

func TestAPieceThatWasWronglyReusedFailsTheCheck(t *testing.T) {
	text := logLines(1 << 20)
	var packer Packer
	defer packer.Free()
	reused := packer.Reuse(text, originalOf(t, bytes.NewReader(gzipOf(t, text, 1, 0))))
	text[reused[0].start+100] ^= 1
	_, err := packer.Pack(text, reused)
	require.ErrorContains(t, err, "does not inflate to its source")
}

func TestAnyTextIsPackedRightlyFromAnyOriginal(t *testing.T) {
	sources := [][]byte{logLines(1 << 20), noise(1<<20, 0x0F), noise(1<<20, 0xFF), make([]byte, 1<<20), bytes.Repeat(noise(999, 0xFF), 1100)}
	reused := 0.0
	for seed := range uint64(*rounds) {
		random := rand.New(rand.NewPCG(seed, 1))
		var text []byte
		for range 4 {
			source := sources[random.IntN(len(sources))][random.IntN(600_000):]
			text = append(text, source[:50_000+random.IntN(300_000)]...)
		}
		archive := gzipOf(t, text, 1+random.IntN(2), random.IntN(2)*(1+random.IntN(100_000)))
		for range 3 {
			at := random.IntN(len(text) - 20_000)
			text = slices.Replace(slices.Clone(text), at, at+random.IntN(1<<random.IntN(15)), noise(random.IntN(3), 0xFF)...)
			var share float64
			archive, share = repack(t, text, originalOf(t, bytes.NewReader(archive)))
			reused += share
		}
	}
	require.Positive(t, reused)
}
