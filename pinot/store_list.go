package pinot

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/table"
)

// rememberedResults is how many predicates' results are kept for each file, unless one listing has more requests.
const rememberedResults = 32

// result is what one predicate matches in one version of a file.
type result struct {
	question question
	// found is nil if no row matches.
	found *found
}

type found struct {
	rows int64
	span table.Span
	// notes and refusal say what a rewrite would lose.
	notes   []string
	refusal error
}

// lister examines files for a group of requests.
type lister struct {
	scope
	requests  []table.Request
	questions []question
}

func (t *storeTable) List(ctx context.Context, requests []table.Request) ([]table.Listing, error) {
	s, err := t.scope(ctx)
	if err != nil {
		return nil, err
	}
	if s.Upsert != nil {
		return t.listUpsert(ctx, s, requests)
	}
	l := &lister{scope: s, requests: requests, questions: make([]question, len(requests))}
	for i, request := range requests {
		l.questions[i] = s.question([]byte(request.Digest))
	}
	files, err := t.scan(ctx, l.examine)
	if err != nil {
		return nil, err
	}
	contents := takeStock(s, files)
	listings := make([]table.Listing, len(requests))
	for i, request := range requests {
		if listings[i], err = contents.listing(request, i); err != nil {
			return nil, err
		}
	}
	return listings, nil
}

func (l *lister) examine(ctx context.Context, v *visit) error {
	for {
		version := v.Version
		v.results, v.keep = make([]result, len(l.requests)), false
		for i, request := range l.requests {
			var err error
			if v.results[i], err = l.answer(ctx, v, i); err != nil {
				return err
			}
			v.keep = v.keep || v.results[i].found != nil && !request.CountOnly
		}
		// If the file changed before it was read, the earlier answers are about another version. It is read only once.
		if v.Version == version {
			return nil
		}
	}
}

// answer reads the segment only if nothing that is known of it will do.
func (l *lister) answer(ctx context.Context, v *visit, i int) (result, error) {
	request, answer := l.requests[i], result{question: l.questions[i]}
	if clean, ok := request.Clean[v.name]; ok && clean == v.Version {
		return answer, nil
	}
	if known := slices.IndexFunc(v.entry.results, func(r result) bool { return r.question == answer.question }); known >= 0 {
		return v.entry.results[known], nil
	}
	if err := v.identify(ctx); err != nil || v.facts == nil {
		return answer, err
	}
	if v.facts.Docs > 0 && l.covers(v.facts.Name) && request.Predicate.MayMatch(v.facts.stats) {
		opened, err := v.open(ctx)
		if opened == nil {
			return answer, err
		}
		docs, err := opened.match(ctx, l.Config, request.Predicate, answer.question)
		if err != nil {
			return answer, err
		}
		if answer.found, err = l.describe(opened.Segment, docs); err != nil {
			return answer, err
		}
	}
	if answer.question != (question{}) {
		surplus := max(len(v.entry.results)+1-max(rememberedResults, len(l.requests)), 0)
		v.entry.results = append(slices.Delete(v.entry.results, 0, surplus), answer)
	}
	return answer, nil
}

func (l *lister) describe(s *segment.Segment, docs *roaring.Bitmap) (f *found, err error) {
	if docs.IsEmpty() {
		return nil, nil
	}
	f = &found{rows: int64(docs.GetCardinality())}
	f.notes, f.refusal = l.CanRewrite(s)
	f.span, err = l.Span(s, docs)
	return f, err
}
