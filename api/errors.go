package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/receipt"
)

// The rules that the API adds to those of validation, and that clients act on.
const (
	RuleNameInUse   = "name-in-use"
	RuleNoSuchTask  = "no-such-task"
	RuleWrongState  = "wrong-state"
	RuleNothingToDo = "nothing-to-do"
	ruleRequest     = "request"
	ruleDeadline    = "deadline"
)

// Error is the body of every failed request: Pinot's two fields, and more.
type Error struct {
	Code      int    `json:"code" doc:"The HTTP status"`
	Message   string `json:"error"`
	Rule      string `json:"rule,omitempty" doc:"The rule that the request broke"`
	At        *Mark  `json:"at,omitempty" doc:"The part of the SQL that is at fault"`
	RequestID string `json:"requestId,omitempty" doc:"The id under which the scheduler logged the request"`
}

// Mark is a stretch of a request's SQL, in bytes of UTF-8.
type Mark struct {
	Offset int `json:"offset"`
	Length int `json:"length"`
}

func (e *Error) Error() string { return e.Message }

// GetStatus makes an Error a huma.StatusError.
func (e *Error) GetStatus() int { return e.Code }

// Refused reports whether the request was turned away, and so changed nothing.
func (e *Error) Refused() bool {
	return e.Code >= http.StatusBadRequest && e.Code < http.StatusInternalServerError
}

var knownErrors = []struct {
	err  error
	code int
	rule string
}{
	{table.ErrNotFound, http.StatusNotFound, "table-not-found"},
	{tasks.ErrNoSuchTask, http.StatusNotFound, RuleNoSuchTask},
	{tasks.ErrNameInUse, http.StatusConflict, RuleNameInUse},
	{tasks.ErrWrongState, http.StatusConflict, RuleWrongState},
	{tasks.ErrNothingToDo, http.StatusBadRequest, RuleNothingToDo},
	{tasks.ErrTableBusy, http.StatusConflict, "table-busy"},
	{tasks.ErrTableChanged, http.StatusConflict, tasks.RuleTableChanged},
	{tasks.ErrNotRegistered, http.StatusNotFound, "not-registered"},
	{table.ErrNoVectorIndex, http.StatusPreconditionFailed, "no-vector-index"},
	{receipt.ErrOtherKey, http.StatusConflict, "other-receipt-key"},
}

// ErrorOf gives the reply for an error. An error is thus read alike whether it arose here or in a remote scheduler.
func ErrorOf(err error) *Error {
	reply := &Error{Code: http.StatusInternalServerError}
	if made, ok := errors.AsType[*Error](err); ok {
		*reply = *made
	}
	reply.Message = err.Error()
	if rule, refused := tasks.RuleOf(err); refused {
		reply.Code, reply.Rule = http.StatusBadRequest, rule
	}
	if invalid, ok := errors.AsType[*predicate.Error](err); ok && invalid.Length > 0 {
		reply.At = &Mark{invalid.Offset, invalid.Length}
	}
	for _, known := range knownErrors {
		if errors.Is(err, known.err) {
			reply.Code, reply.Rule = known.code, known.rule
		}
	}
	return reply
}

func refusal(code int, rule, format string, args ...any) *Error {
	return &Error{Code: code, Rule: rule, Message: fmt.Sprintf(format, args...)}
}

// writeError answers outside of huma's routes.
func writeError(w http.ResponseWriter, r *http.Request, reply *Error) {
	exchangeOf(r.Context()).stamp(reply)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(reply.Code)
	_ = json.NewEncoder(w).Encode(reply) // It fails only if the client has left.
}
