package cli

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"unicode/utf8"

	"github.com/segpurge/segpurge/api"
	"github.com/segpurge/segpurge/cmd/internal/keysource"
	"github.com/segpurge/segpurge/cmd/internal/wiring"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// maxConfigBytes bounds a --config file, which may hold a key file in base64.
const maxConfigBytes = 2 * taskconfig.MaxKeyFileBytes

// Rows are the flags that choose rows. A pointer tells an empty value, which is refused, from none.
type Rows struct {
	Where        *string `group:"Which rows" placeholder:"SQL" help:"A SQL condition, with or without the word WHERE."`
	Keys         *string `group:"Which rows" placeholder:"FILE" predictor:"path" help:"A file of keys with column names as its header, a folder of them, or - for stdin. It needs no index."`
	Config       *string `group:"Which rows" placeholder:"FILE" predictor:"path" help:"Pinot task configs as JSON, bare or as the body of POST /tasks/execute."`
	KeyFormat    *string `group:"Which rows" placeholder:"FORMAT" help:"CSV, JSON, AVRO or PARQUET. The default goes by the key file's name and content."`
	KeyDelimiter *string `group:"Which rows" placeholder:"CHAR" help:"The separator of a CSV key file. The default goes by its content."`
}

func (r *Rows) ways() (n int) {
	for _, way := range []*string{r.Where, r.Keys, r.Config} {
		if way != nil {
			n++
		}
	}
	return n
}

// draft is a request in the making. It remembers the first setting that was given twice.
type draft struct {
	tasks.Request
	err error
}

// set adds a flag's value to the configs, if it has one.
func (d *draft) set(key string, value *string) {
	if value == nil {
		return
	}
	switch old, given := d.Configs[key]; {
	case given && old != *value:
		d.err = cmp.Or(d.err, usage("%s is given twice, with different values", key))
	case !utf8.ValidString(*value):
		d.err = cmp.Or(d.err, usage("the value of %s is not UTF-8: check the terminal's encoding", key))
	}
	d.Configs[key] = *value
}

func (d *draft) turnOn(key string, on bool) {
	if on {
		d.set(key, new("true"))
	}
}

// name takes a flag's value for something that the --config file may name too.
func (d *draft) name(field *string, flag, value string) {
	if *field != "" && value != "" && *field != value {
		d.err = cmp.Or(d.err, usage("%s is %s, but the --config file says %s", flag, value, *field))
	}
	*field = cmp.Or(value, *field)
}

// draft reads the files that the flags name. A scheduler elsewhere cannot read a key file here, so it is sent inline.
func (r *Rows) draft(ctx context.Context, out *console, storage segstore.Options, inline bool) (*draft, error) {
	if r.ways() != 1 {
		return nil, table.Refuse("one-way-to-choose-rows", "choose the rows with one of --where, --keys and --config")
	}
	d := &draft{Request: tasks.Request{Configs: taskconfig.Configs{}}}
	var err error
	switch {
	case r.Config != nil:
		d.Request, err = readConfig(*r.Config, out)
	case r.Keys != nil:
		d.Configs, err = readKeys(ctx, *r.Keys, out, storage, inline)
	}
	if err != nil {
		return nil, err
	}
	d.set(taskconfig.Predicate, r.Where)
	d.set(taskconfig.KeyFormat, r.KeyFormat)
	d.set(taskconfig.KeyDelimiter, r.KeyDelimiter)
	out.sql = d.Configs[taskconfig.Predicate]
	return d, d.err
}

// openInput opens a file or a pipe, or for - stdin.
func openInput(name string, out *console, limit int64) (io.ReadCloser, error) {
	file := io.NopCloser(out.stdin)
	if name != "-" {
		var err error
		if file, err = os.Open(name); err != nil {
			return nil, err
		}
	}
	return http.MaxBytesReader(nil, file, limit), nil
}

func readJSON(name string, out *console, into any) error {
	file, err := openInput(name, out, maxConfigBytes)
	if err != nil {
		return wiring.AsRefusal(wiring.RuleUsage, err)
	}
	defer file.Close()
	if err := api.DecodeJSON(file, into); err != nil {
		return wiring.AsRefusal(wiring.RuleUsage, fmt.Errorf("%s: %w", name, err))
	}
	return nil
}

// configFile is bare task configs, or a whole request around them.
type configFile struct{ request tasks.Request }

func (c *configFile) UnmarshalJSON(data []byte) error {
	var shape struct{ TaskConfigs json.RawMessage }
	if err := json.Unmarshal(data, &shape); err != nil {
		return err
	}
	if shape.TaskConfigs == nil {
		return json.Unmarshal(data, &c.request.Configs)
	}
	whole := api.ExecuteRequest{TaskType: tasks.TaskType}
	err := json.Unmarshal(data, &whole)
	if err == nil {
		c.request, err = whole.Request()
	}
	return err
}

func readConfig(name string, out *console) (tasks.Request, error) {
	var file configFile
	err := readJSON(name, out, &file)
	return file.request, err
}

func readKeys(ctx context.Context, name string, out *console, storage segstore.Options, inline bool) (taskconfig.Configs, error) {
	info, err := os.Stat(name)
	if name == "-" || err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		pipe, err := openInput(name, out, taskconfig.MaxKeyFileBytes)
		if err != nil {
			return nil, wiring.AsRefusal(wiring.RuleUsage, err)
		}
		defer pipe.Close()
		data, err := io.ReadAll(pipe)
		return inlineKeys("keys", data), wiring.AsRefusal("key-file", err)
	}

	files, isFolder, err := keysource.Anywhere(storage).Find(ctx, taskconfig.KeyFiles{Location: name})
	switch {
	case err != nil:
		return nil, fmt.Errorf("--keys %s: %w", name, err)
	case !inline:
		return taskconfig.Configs{taskconfig.KeyLocation: name}, nil
	case isFolder:
		return nil, usage("--keys sends one file to a scheduler: for a folder under its --key-root, give %s in --config", taskconfig.KeyLocation)
	case files[0].Size > taskconfig.MaxKeyFileBytes:
		return nil, table.Refuse("key-file-limit", "%s has %d bytes, and the limit is %d", name, files[0].Size, taskconfig.MaxKeyFileBytes)
	}
	data, err := files[0].Read(ctx)
	return inlineKeys(path.Base(files[0].Location), data), err
}

func inlineKeys(name string, data []byte) taskconfig.Configs {
	return taskconfig.Configs{taskconfig.KeyName: name, taskconfig.KeyData: base64.StdEncoding.EncodeToString(data)}
}
