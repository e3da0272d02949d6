package api

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
)

// payload is a JSON body, in an input's field named Payload. Unlike huma's own it is read whatever its Content-Type,
// and its refusals keep their rule.
type payload[T any] struct{ value T }

// Resolve makes a payload a huma.Resolver.
func (p *payload[T]) Resolve(ctx huma.Context) []error {
	err := DecodeJSON(ctx.BodyReader(), &p.value)
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		err = bodyTooLarge(tooLarge.Limit)
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		x := exchangeOf(ctx.Context())
		x.log.Warn("the request's body came too slowly")
		err = x.tooLate()
	}
	if err != nil {
		return []error{ErrorOf(err)}
	}
	return nil
}

func bodyTooLarge(limit int64) *Error {
	return refusal(http.StatusRequestEntityTooLarge, "body-size", "a request's body may have %d bytes (--max-body)", limit)
}

// DecodeJSON reads one JSON document, in UTF-8 or with a byte order mark. Bad text is a refusal that quotes none of it.
func DecodeJSON(from io.Reader, into any) error {
	data, err := io.ReadAll(transform.NewReader(from, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return err
	}
	// The decoder would replace such bytes in silence, and the literal that held them would then match nothing.
	if !utf8.Valid(data) {
		return table.Refuse(ruleRequest, "the JSON is not UTF-8: save it as UTF-8")
	}
	err = json.Unmarshal(data, into)
	if _, refused := tasks.RuleOf(err); refused || err == nil {
		return err
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return table.Refuse(ruleRequest, "the JSON is malformed at byte %d: %w", syntax.Offset, syntax)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return table.Refuse(ruleRequest, "the JSON field %s has the wrong type", mismatch.Field)
	}
	return table.Refuse(ruleRequest, "the JSON is not an object of the expected shape")
}
