package tasks

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

const (
	// NamePrefix starts the name of every purge.
	NamePrefix    = "Task_" + TaskType + "_"
	maxNameLength = 200
	// maxTables bounds the tables of one request.
	maxTables = 32
)

// Request is what a user asks for.
type Request struct {
	Table string `json:"table"`
	// Name makes the request safe to send twice. The default is a new one.
	Name    string             `json:"name,omitempty"`
	Configs taskconfig.Configs `json:"configs"`
	// RequestedBy goes into the receipt.
	RequestedBy string `json:"requestedBy"`
}

// Validated is a request that broke no rule, with its key files read. What is planned from it is what it submits.
type Validated struct {
	request     Request
	config      *taskconfig.Config
	keys        keyFiles
	fingerprint []byte
	targets     []target
	warnings    []table.Warning
	several     bool
}

// target is one table of a request. It holds only the read half.
type target struct {
	reader      table.Reader
	description table.Description
	request     table.Request
	stored      []byte
}

// Validate checks a request against its tables, and stores nothing. RuleOf tells a refusal from a fault.
func (s *Scheduler) Validate(ctx context.Context, request Request) (*Validated, error) {
	return s.validate(ctx, request, false)
}

func (s *Scheduler) validate(ctx context.Context, request Request, countOnly bool) (*Validated, error) {
	if err := checkName(request.Name); err != nil {
		return nil, err
	}
	config, err := taskconfig.Parse(request.Configs)
	if err != nil {
		return nil, err
	}
	config.Force = config.Force || countOnly
	names, err := s.resolveAll(ctx, append(slices.Clone(config.SourceTables), request.Table))
	if err != nil {
		return nil, err
	}
	pins, err := s.pins(ctx, config.Snapshots, names)
	if err != nil {
		return nil, err
	}
	v := &Validated{request: request, config: config, several: len(names) > 1}
	if v.keys, err = s.keyFiles(ctx, config, names); err != nil {
		return nil, err
	}
	v.fingerprint = config.Fingerprint(v.keys.fresh)
	for _, name := range names {
		asked := table.Request{Options: config.Options, CountOnly: countOnly, Snapshot: pins[name]}
		if err := s.addTarget(ctx, v, name, asked); err != nil {
			return nil, err
		}
	}
	v.keys.fresh = nil
	if len(config.Ignored) > 0 {
		v.warn("IGNORED_KEYS", "these keys mean nothing here: %s", table.Abridge(config.Ignored, ", "))
	}
	return v, nil
}

func (s *Scheduler) addTarget(ctx context.Context, v *Validated, name string, request table.Request) error {
	reader, description, err := s.open(ctx, name)
	if err != nil {
		return err
	}
	description.Name = name
	t := target{reader: reader, description: description, request: request}
	if !v.keys.exhausted {
		if t.request.Predicate, err = v.config.Compile(ctx, description, v.keys.fresh); err != nil {
			return err
		}
		t.stored = t.request.Predicate.Marshal()
		t.request.Digest = digestOf(t.stored)
		warnings, err := admit(ctx, reader, description, t.request)
		if err != nil {
			return err
		}
		v.warnings = append(v.warnings, warnings...)
		v.attribute(name, v.warnings[len(v.warnings)-len(warnings):])
	}
	v.targets = append(v.targets, t)
	return nil
}

// admit checks a compiled request against the table as it is now.
func admit(ctx context.Context, reader table.Reader, description table.Description, request table.Request) ([]table.Warning, error) {
	if err := request.Predicate.CheckSchema(description.Schema); err != nil {
		return nil, err
	}
	return reader.Check(ctx, request)
}

// about names the table that a text speaks of, where the request has several.
func (v *Validated) about(tableName, text string) string {
	if !v.several || strings.Contains(text, tableName) {
		return text
	}
	return tableName + ": " + text
}

func (v *Validated) attribute(tableName string, warnings []table.Warning) {
	for i := range warnings {
		warnings[i].Text = v.about(tableName, warnings[i].Text)
	}
}

func (v *Validated) warn(code, format string, args ...any) {
	v.warnings = append(v.warnings, warning(code, format, args...))
}

func warning(code, format string, args ...any) table.Warning {
	return table.Warning{Code: code, Text: fmt.Sprintf(format, args...)}
}

// CanPurge returns the refusal that Submit would give to a request that can only be planned and counted.
func (v *Validated) CanPurge() error {
	if len(v.config.Snapshots) > 0 {
		return table.Refuse("snapshot-pin", "%s pins only a count or a dry run: a purge works on the table's current head", taskconfig.Snapshots)
	}
	for _, t := range v.targets {
		if t.description.ReadOnly != nil {
			return t.description.ReadOnly
		}
	}
	return nil
}

// LimitRows lowers the most rows that the task may remove. It is how a confirmed plan bounds its run.
func (v *Validated) LimitRows(most int64) {
	if v.config.MaxRows == 0 || most < v.config.MaxRows {
		v.config.MaxRows = most
	}
}

func (s *Scheduler) resolveAll(ctx context.Context, given []string) ([]string, error) {
	if len(given) > maxTables {
		return nil, table.Refuse("too-many-tables", "the request names %d tables, and the limit is %d", len(given), maxTables)
	}
	var all []string
	for _, name := range given {
		if strings.TrimSpace(name) == "" {
			return nil, table.Refuse("table-name", "the request names no table")
		}
		names, err := s.catalog.Resolve(ctx, name)
		if err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(all, name) })...)
	}
	return all, nil
}

// pins gives the snapshot that is asked for on each table, by its canonical name.
func (s *Scheduler) pins(ctx context.Context, asked map[string]string, tables []string) (map[string]string, error) {
	pins := map[string]string{}
	for given, snapshot := range asked {
		names, err := s.catalog.Resolve(ctx, given)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(tables, names[0]) {
			return nil, table.Refuse("snapshot-pin", "%s pins %s, which is not a table of the request", taskconfig.Snapshots, given)
		}
		pins[names[0]] = snapshot
	}
	return pins, nil
}

func unfitForName(r rune) bool {
	return r == '/' || r == '\\' || !unicode.IsPrint(r) || r == unicode.ReplacementChar
}

// checkName keeps a name fit for a URL's path and a receipt's folder.
func checkName(name string) error {
	if len(name) > maxNameLength || strings.ContainsFunc(name, unfitForName) {
		return table.Refuse("task-name", "a task's name has at most %d bytes, and no slash or control character", maxNameLength)
	}
	return nil
}

// fullName takes a task's name with or without Pinot's prefix.
func fullName(name string) string { return NamePrefix + strings.TrimPrefix(name, NamePrefix) }
