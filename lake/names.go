package lake

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"strings"

	"github.com/segpurge/segpurge/table"
)

// FileName names a file in logs, queue payloads and receipts. Its folders may spell out partition values, so they are
// replaced by a short hash, which keeps the name unique.
func FileName(location string) string {
	folder, name := path.Split(location)
	if folder == "" {
		return name
	}
	sum := sha256.Sum256([]byte(location))
	return hex.EncodeToString(sum[:6]) + "/" + name
}

// FileError says which file an error is about, and takes the file's folders out of its text. A missing file is a
// refusal, as a table that names one is damaged.
func FileError(location string, err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	for folder := range strings.SplitSeq(path.Dir(location), "/") {
		if strings.Contains(folder, "=") {
			text = strings.NewReplacer(folder, "…", url.PathEscape(folder), "…", url.QueryEscape(folder), "…").Replace(text)
		}
	}
	err = &fileError{text: fmt.Sprintf("file %s: %s", FileName(location), text), cause: err}
	if errors.Is(err, fs.ErrNotExist) {
		return &table.Refusal{Rule: "missing-file", Err: err}
	}
	return err
}

type fileError struct {
	text  string
	cause error
}

func (e *fileError) Error() string { return e.text }

func (e *fileError) Unwrap() error { return e.cause }
