package rangeindex

import (
	"math"
	"math/bits"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/segpurge/segpurge/segment/arena"
	"github.com/segpurge/segpurge/segment/fault"
	"github.com/segpurge/segpurge/segment/stored"
)

const (
	slicesCookie     = 0xF00D
	slicesBase       = 2
	slicesHeaderSize = 22
	blockDocs        = 1 << 16
)

// sliced is version 2. Each value becomes an unsigned key, and slice i holds the docs whose key has bit i clear.
//
//	int32 2  int64 the least integer
//	little-endian: u16 0xF00D  u8 2  u8 slices  u16 blocks of 65,536 docs  u32 docs
//	for each block, a mask of the slices that are not empty; then their containers, by block and slice
type sliced struct {
	keys              keys
	slices, docs      int
	masks, containers []byte
}

// keys maps values to what is sliced: integers less their minimum, and floats with their order made unsigned.
type keys struct {
	t     stored.Type
	least int64
}

func (k keys) of(rank int64) uint64 {
	if !isFloat(k.t) {
		return uint64(rank - k.least)
	}
	return k.ofFloat(floatOfRank(rank))
}

func (k keys) ofFloat(f float64) uint64 {
	raw, sign := math.Float64bits(f), uint64(1)<<63
	if k.t == stored.Float {
		raw, sign = uint64(math.Float32bits(float32(f))), 1<<31
	}
	all := sign | (sign - 1)
	switch {
	case math.IsNaN(f) || math.IsInf(f, -1):
		return 0
	case math.IsInf(f, 1):
		return all
	case f < 0:
		return raw ^ all
	}
	return raw | sign
}

func blocksOf(docs int) int { return (docs + blockDocs - 1) / blockDocs }

func maskSize(slices int) int { return (slices + 7) / 8 }

func openSlices(payload []byte, t stored.Type, docs int) (Index, error) {
	if len(payload) < slicesHeaderSize || le.Uint16(payload[12:]) != slicesCookie || payload[14] != slicesBase {
		return nil, fault.Corrupt("the range index has no valid header")
	}
	count := int(payload[15])
	end := slicesHeaderSize + blocksOf(docs)*maskSize(count)
	if count < 1 || count > 64 || int(le.Uint16(payload[16:])) != blocksOf(docs) || int(le.Uint32(payload[18:])) != docs || end > len(payload) {
		return nil, fault.Corrupt("the range index's header does not fit %d docs", docs)
	}
	return &sliced{keys{t, int64(be.Uint64(payload[4:]))}, count, docs, payload[slicesHeaderSize:end], payload[end:]}, nil
}

func (s *sliced) Version() int { return Sliced }

// eachBlock visits the slices of each block in turn.
func (s *sliced) eachBlock(visit func(first int, block []container)) error {
	block, rest := make([]container, s.slices), s.containers
	for first := 0; first < s.docs; first += blockDocs {
		mask := s.masks[first/blockDocs*maskSize(s.slices):]
		clear(block)
		for i := range block {
			ok := true
			if mask[i/8]>>(i%8)&1 == 1 {
				rest, ok = block[i].read(rest)
			}
			if !ok {
				return fault.Corrupt("the range index has a damaged container at doc %d", first)
			}
		}
		visit(first, block)
	}
	return nil
}

// keyRange gives the keys to look for, with low above high if there are none.
func (s *sliced) keyRange(low, high []byte) (lowKey, highKey uint64, exact bool) {
	if isFloat(s.keys.t) {
		from, to := stored.Float64(low), stored.Float64(high)
		if math.IsNaN(to) {
			to, from = math.Inf(1), math.Inf(-1)
		}
		rounded := s.keys.t == stored.Float && (float64(float32(from)) != from || float64(float32(to)) != to)
		if rounded {
			from, to = float64(float32(from)), float64(float32(to))
		}
		// NaN shares the key of -Infinity, which is 0.
		return s.keys.ofFloat(from), s.keys.ofFloat(to), s.keys.ofFloat(from) > 0 && !rounded
	}
	from, to := max(stored.Int64(low), s.keys.least), stored.Int64(high)
	if from > to {
		return 1, 0, true
	}
	return s.keys.of(from), s.keys.of(to), true
}

func (s *sliced) Between(low, high []byte) (*roaring.Bitmap, bool, error) {
	lowKey, highKey, exact := s.keyRange(low, high)
	if highKey = min(highKey, math.MaxUint64>>(64-s.slices)); lowKey > highKey {
		return roaring.New(), true, nil
	}
	dense := make([]uint64, 0, blocksOf(s.docs)*len(container{}))
	err := s.eachBlock(func(_ int, block []container) {
		for word := range len(container{}) {
			docs := atMost(block, word, highKey)
			if lowKey > 0 {
				docs &^= atMost(block, word, lowKey-1)
			}
			dense = append(dense, docs)
		}
	})
	if err != nil {
		return nil, false, err
	}
	found := roaring.FromDense(dense, false)
	found.RemoveRange(uint64(s.docs), uint64(64*len(dense)))
	return found, exact, nil
}

// atMost gives those of a word's 64 docs whose key is at most the limit. Higher bits overrule lower ones.
func atMost(block []container, word int, limit uint64) uint64 {
	docs := uint64(math.MaxUint64)
	for i := range block {
		if limit>>i&1 == 1 {
			docs |= block[i][word]
		} else {
			docs &= block[i][word]
		}
	}
	return docs
}

func (s *sliced) Check(numbers Numbers, _ *arena.Arena) error {
	var differences uint64
	if numbers.Rows != nil || !isFloat(s.keys.t) && s.keys.least != slices.Min(numbers.Ranks) {
		return errDisagrees
	}
	err := s.eachBlock(func(first int, block []container) {
		ranks := numbers.Ranks[first:min(first+blockDocs, s.docs)]
		for word := 0; 64*word < len(ranks); word++ {
			var square [64]uint64
			for i := range block {
				square[i] = ^block[i][word]
			}
			transpose(&square)
			for i, rank := range ranks[64*word : min(64*word+64, len(ranks))] {
				differences |= square[i] ^ s.keys.of(rank)
			}
		}
	})
	if err == nil && differences != 0 {
		return errDisagrees
	}
	return err
}

func buildSlices(numbers Numbers, out *arena.Arena) []byte {
	k, count, docs := keys{t: numbers.Type}, 8*numbers.Type.Width(), len(numbers.Ranks)
	if !isFloat(k.t) {
		k.least = slices.Min(numbers.Ranks)
		count = bits.Len64(k.of(slices.Max(numbers.Ranks)) | 1)
	}
	payload := out.Bytes(slicesHeaderSize + blocksOf(docs)*(maskSize(count)+count*maxContainerSize))[:0]
	payload = be.AppendUint64(be.AppendUint32(payload, Sliced), uint64(k.least))
	payload = append(le.AppendUint16(payload, slicesCookie), slicesBase, byte(count))
	payload = le.AppendUint32(le.AppendUint16(payload, uint16(blocksOf(docs))), uint32(docs))
	payload = append(payload, make([]byte, blocksOf(docs)*maskSize(count))...)
	block := make([]container, count)
	for first := 0; first < docs; first += blockDocs {
		slice(block, k, numbers.Ranks[first:min(first+blockDocs, docs)])
		for i := range block {
			size := len(payload)
			if payload = block[i].append(payload); len(payload) > size {
				payload[slicesHeaderSize+first/blockDocs*maskSize(count)+i/8] |= 1 << (i % 8)
			}
		}
	}
	return payload
}

func slice(block []container, k keys, ranks []int64) {
	clear(block)
	for word := 0; 64*word < len(ranks); word++ {
		var square [64]uint64
		for i, rank := range ranks[64*word : min(64*word+64, len(ranks))] {
			square[i] = ^k.of(rank)
		}
		transpose(&square)
		for i := range block {
			block[i][word] = square[i]
		}
	}
}

// transpose swaps bit j of word i with bit i of word j, by swapping the corners of ever smaller squares.
func transpose(square *[64]uint64) {
	swapCorners(square, 32, 0x00000000FFFFFFFF)
	swapCorners(square, 16, 0x0000FFFF0000FFFF)
	swapCorners(square, 8, 0x00FF00FF00FF00FF)
	swapCorners(square, 4, 0x0F0F0F0F0F0F0F0F)
	swapCorners(square, 2, 0x3333333333333333)
	swapCorners(square, 1, 0x5555555555555555)
}

// swapCorners is small enough to be inlined, which makes its shifts constant.
func swapCorners(square *[64]uint64, side uint, mask uint64) {
	for n := range uint(32) {
		i := n + n&-side
		low, high := &square[i&63], &square[(i+side)&63]
		swapped := (*low>>side ^ *high) & mask
		*low, *high = *low^swapped<<side, *high^swapped
	}
}
