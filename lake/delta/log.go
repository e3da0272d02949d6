package delta

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/segpurge/segpurge/lake/parquetfile"
	"github.com/segpurge/segpurge/segstore"
	"github.com/segpurge/segpurge/table"
)

const (
	logFolder      = "_delta_log"
	sidecarFolder  = logFolder + "/_sidecars"
	lastCheckpoint = logFolder + "/_last_checkpoint"
	// MaxActionBytes bounds one line of the log.
	MaxActionBytes = 256 << 20
)

type logKind uint8

const (
	otherFile logKind = iota
	commitFile
	checkpointFile
	checksumFile
	compactedFile
)

// logFile is a file in the log's folder.
type logFile struct {
	segstore.Object
	kind logKind
	// version is the first that a compacted file covers.
	version int64
	// part and parts number the files of a multi-part checkpoint, and are otherwise 0.
	part, parts int
}

var logName = regexp.MustCompile(`^` + logFolder + `/(\d{20})\.(?:(json)|(crc)|(\d{20}\.compacted\.json)|` +
	`checkpoint\.(?:parquet|(\d{10})\.(\d{10})\.parquet|[^.]+\.(?:json|parquet)))$`)

func classify(object segstore.Object) logFile {
	file := logFile{Object: object}
	match := logName.FindStringSubmatch(object.Key)
	if match == nil {
		return file
	}
	var err error
	switch file.version, err = strconv.ParseInt(match[1], 10, 64); {
	case err != nil:
	case match[2] != "":
		file.kind = commitFile
	case match[3] != "":
		file.kind = checksumFile
	case match[4] != "":
		file.kind = compactedFile
	default:
		file.kind = checkpointFile
		file.part, _ = strconv.Atoi(match[5])
		file.parts, _ = strconv.Atoi(match[6])
	}
	return file
}

func commitKey(version int64) string { return fmt.Sprintf("%s/%020d.json", logFolder, version) }

// logListing is the log's folder at one moment. _last_checkpoint is only a hint, so it plays no part.
type logListing struct {
	// files are in key order, which is also the order of versions.
	files   []logFile
	commits map[int64]logFile
	// checkpoints are the complete ones, newest first, each as its files.
	checkpoints [][]logFile
	head        int64
}

func (s *storage) listLog(ctx context.Context) (*logListing, error) {
	l := &logListing{commits: map[int64]logFile{}, head: -1}
	parts := map[[2]int64][]logFile{}
	for object, err := range s.List(ctx, logFolder) {
		if errors.Is(err, segstore.ErrNotFound) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("list the Delta log: %w", err)
		}
		file := classify(object)
		l.files = append(l.files, file)
		switch {
		case file.kind == commitFile:
			l.commits[file.version], l.head = file, max(l.head, file.version)
		case file.kind != checkpointFile || file.Size == 0:
		case file.parts == 0:
			l.checkpoints = append(l.checkpoints, []logFile{file})
		case file.part >= 1 && file.part <= file.parts:
			set := [2]int64{file.version, int64(file.parts)}
			if parts[set] = append(parts[set], file); len(parts[set]) == file.parts {
				l.checkpoints = append(l.checkpoints, parts[set])
			}
		}
	}
	slices.SortStableFunc(l.checkpoints, func(a, b []logFile) int { return cmp.Compare(b[0].version, a[0].version) })
	if len(l.checkpoints) > 0 {
		l.head = max(l.head, l.checkpoints[0][0].version)
	}
	if l.head < 0 {
		return nil, fmt.Errorf("%w: %s has no commit in %s", table.ErrNotFound, s.Location(""), logFolder)
	}
	return l, nil
}

// reaches reports whether every commit after one version is there, up to another.
func (l *logListing) reaches(from, to int64) bool {
	for version := to; version > from; version-- {
		if _, ok := l.commits[version]; !ok {
			return false
		}
	}
	return from <= to
}

// readActions visits the actions of one file of the log, JSON or Parquet.
func (s *storage) readActions(ctx context.Context, key place, visit func(*action) error) error {
	line := 0
	parse := func(text []byte) error {
		if line++; len(bytes.TrimSpace(text)) == 0 {
			return nil
		}
		a, ok := parseAction(text)
		if !ok {
			return damaged("action %d of %s is not valid", line, path.Base(string(key)))
		}
		return visit(a)
	}
	if strings.HasSuffix(string(key), ".parquet") {
		return s.withParquet(ctx, key, func(file *parquetfile.File) error {
			return file.EachJSON(ctx, func(field []string) bool { return field[len(field)-1] != "partitionValues_parsed" }, parse)
		})
	}
	body, _, err := s.Get(ctx, string(key))
	if err != nil {
		return fmt.Errorf("read the Delta log: %w", err)
	}
	defer body.Close()
	return eachLine(body, parse)
}

// eachLine never passes on a line that a failed read cut short.
func eachLine(body io.Reader, visit func([]byte) error) error {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, MaxActionBytes)
	for lines.Scan() && lines.Err() == nil {
		if err := visit(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff"))); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return table.Refuse("delta-limit", "an action of the Delta log is longer than the limit of %d bytes", MaxActionBytes)
	}
	return lines.Err()
}

// parseAction gives no cause, as the JSON decoder's errors may quote a value.
func parseAction(text []byte) (*action, bool) {
	a := new(action)
	if json.Unmarshal(text, a) != nil {
		return nil, false
	}
	if add := a.Add; add != nil {
		if add.Stats == "" && bytes.HasPrefix(add.ParsedStats, []byte("{")) {
			add.Stats = string(add.ParsedStats)
		}
		if add.ParsedStats = nil; add.Partition == nil {
			add.Partition = partitionValues{}
		}
	}
	return a, true
}

// sidecarPlace finds a sidecar, which always lies in the table's own folder of them.
func (s *storage) sidecarPlace(uri string) (place, error) {
	p, err := s.resolve(uri)
	return place(path.Join(sidecarFolder, path.Base(string(p)))), err
}
