// Package segment reads and writes Apache Pinot segments, in the v1 and v3 layouts. Each encoding has a sub-package.
//
// Open unpacks an archive into memory. A Segment and its Columns may be shared between goroutines; a Cursor may not.
// Values are []byte in the form that package stored defines. Every value and dictionary is a view that dies at the
// segment's Close, and using one later can crash the process. Metadata and bitmaps are ordinary memory, and outlive it.
//
// Errors name the segment, the column and the cause, and never hold a row's value.
package segment

import (
	"errors"
	"fmt"

	"github.com/segpurge/segpurge/segment/fault"
)

var (
	// ErrCorrupt means that a segment breaks the format's own rules.
	ErrCorrupt = fault.ErrCorrupt
	// ErrUnsupported means that a segment has a version, type, index or size that is not handled.
	ErrUnsupported = fault.ErrUnsupported
	// ErrFailedCheck means that a segment that was being written did not read back as intended, and was thrown away.
	ErrFailedCheck = errors.New("the new segment failed its check")
	// ErrNoColumn means that a segment has no column of the name.
	ErrNoColumn = errors.New("no such column")
)

const (
	// MaxDocs bounds a segment's rows.
	MaxDocs = 1 << 28
	// MaxMetadataSize bounds metadata.properties and index_map.
	MaxMetadataSize = 64 << 20
)

func inSegment(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("segment %s: %w", name, err)
}

func inColumn(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("column %s: %w", name, err)
}

// failedCheck drops the cause's class: the input is not what is corrupt.
func failedCheck(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%w: %s", ErrFailedCheck, cause.Error())
}
