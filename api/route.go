package api

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// TokenExtension is the field of an OpenAPI operation that says which token it needs: read or full.
const TokenExtension = "x-token"

// The groups of routes.
const (
	pinotTag = "Pinot's task API"
	ownTag   = "segpurge"
)

// operation declares a route.
type operation struct {
	id, tag string
	// pattern is a method and a path.
	pattern string
	needs   role
	summary string
}

type output[T any] struct {
	Status int
	Body   T
}

// statusReply is a reply that may have another status than 200.
type statusReply interface{ httpStatus() int }

// configured is an input whose task configs may extend the deadline.
type configured interface{ taskConfigs() taskconfig.Configs }

// route registers a handler that answers in JSON.
func route[I, O any](s *Server, op operation, handle func(context.Context, *I) (O, error)) {
	register(s, op, func(ctx context.Context, input *I) (*output[O], error) {
		reply, err := handle(ctx, input)
		if err != nil {
			return nil, err
		}
		if own, ok := any(reply).(statusReply); ok {
			return &output[O]{own.httpStatus(), reply}, nil
		}
		return &output[O]{http.StatusOK, reply}, nil
	})
}

// register puts a handler behind its role and the request's deadline.
func register[I, O any](s *Server, op operation, handle func(context.Context, *I) (*O, error)) {
	method, path, _ := strings.Cut(op.pattern, " ")
	described := huma.Operation{
		OperationID: op.id, Tags: []string{op.tag}, Method: method, Path: path, Summary: op.summary,
		Extensions: map[string]any{TokenExtension: op.needs.String()}, Middlewares: huma.Middlewares{require(op.needs)},
	}
	huma.Register(s.api, described, func(ctx context.Context, input *I) (*O, error) {
		var configs taskconfig.Configs
		if c, ok := any(input).(configured); ok {
			configs = c.taskConfigs()
		}
		ctx, stop := s.withDeadline(ctx, configs)
		defer stop()
		reply, err := race(ctx, func(ctx context.Context) (*O, error) { return handle(ctx, input) })
		if err != nil {
			return nil, ErrorOf(err)
		}
		return reply, nil
	})
	if field, ok := reflect.TypeFor[I]().FieldByName("Payload"); ok {
		describeBody(s.api.OpenAPI(), path, field.Type.Field(0).Type)
	}
}

// require runs before a body is read.
func require(needed role) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		if exchangeOf(ctx.Context()).role < needed {
			r, w := humago.Unwrap(ctx)
			writeError(w, r, refusal(http.StatusForbidden, "read-token", "the read token may only read and dry-run"))
			return
		}
		next(ctx)
	}
}

func newAPI(mux *http.ServeMux, version string) huma.API {
	adoptErrors()
	config := huma.DefaultConfig("segpurge", version)
	// The docs page would load scripts from another site, and the hook would add a field to Pinot's replies.
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}
	config.Transformers = []huma.Transformer{func(ctx huma.Context, _ string, body any) (any, error) {
		if reply, ok := body.(*Error); ok {
			exchangeOf(ctx.Context()).stamp(reply)
		}
		return body, nil
	}}
	return humago.New(mux, config)
}

// adoptErrors gives huma's own errors our shape. Theirs would quote the values that they reject.
var adoptErrors = sync.OnceFunc(func() {
	huma.NewError = func(status int, message string, causes ...error) huma.StatusError {
		for _, cause := range causes {
			if made, ok := errors.AsType[*Error](cause); ok {
				return made
			}
			if detail, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
				return refusal(http.StatusBadRequest, ruleRequest, "%s: %s", detail.Location, detail.Message)
			}
		}
		return &Error{Code: status, Message: message}
	}
})

func describeBody(document *huma.OpenAPI, path string, body reflect.Type) {
	schema := document.Components.Schemas.Schema(body, true, "")
	document.Paths[path].Post.RequestBody = &huma.RequestBody{
		Required: true, Content: map[string]*huma.MediaType{"application/json": {Schema: schema}},
	}
}

// loosenFailures corrects the schemas that embed a *tasks.Failure, whose fields huma takes to be always there.
func loosenFailures(document *huma.OpenAPI) {
	for _, schema := range document.Components.Schemas.Map() {
		if schema.Properties["failurePhase"] != nil {
			schema.Required = slices.DeleteFunc(schema.Required, func(name string) bool {
				return name == "failurePhase" || name == "rule" || name == "error"
			})
		}
	}
}
