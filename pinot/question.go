package pinot

import (
	"context"
	"crypto/sha256"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/segment"
)

// question identifies a predicate under a config. The zero value is a question whose answer is not remembered.
type question [16]byte

// question takes bytes that only equal predicates share, or none.
func (c *Config) question(identity []byte) question {
	if len(identity) == 0 {
		return question{}
	}
	sum := sha256.New()
	sum.Write(c.fingerprint[:])
	sum.Write(identity)
	return question(sum.Sum(nil))
}

// unpacked is an open segment with the docs that listings found in it, so that its purge need not find them again.
type unpacked struct {
	*segment.Segment
	matches map[question]*roaring.Bitmap
}

func newUnpacked(s *segment.Segment) *unpacked {
	return &unpacked{s, map[question]*roaring.Bitmap{}}
}

// match is Config.Match, where q stands for the config and the predicate. The caller must not change the result.
func (u *unpacked) match(ctx context.Context, c *Config, p *predicate.Predicate, q question) (*roaring.Bitmap, error) {
	if docs, known := u.matches[q]; known {
		return docs, nil
	}
	docs, err := c.Match(ctx, u.Segment, p)
	if err == nil && q != (question{}) && len(u.matches) < rememberedResults {
		u.matches[q] = docs
	}
	return docs, err
}
