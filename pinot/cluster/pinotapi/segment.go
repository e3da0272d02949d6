package pinotapi

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"
	"time"

	"github.com/segpurge/segpurge/table"
)

// Segment is what ZooKeeper holds about a segment. The zero value is a segment about which nothing is known.
type Segment struct {
	// CRC is empty until the segment is committed.
	CRC string
	// Rows and Bytes are -1 if unknown.
	Rows, Bytes int64
	// Status is empty on an OFFLINE table.
	Status string
	// URL is empty if only the servers hold a copy.
	URL       string
	Span      table.Span
	Encrypted bool
	// Locked says that an upload is under way, or died less than ten minutes ago.
	Locked bool
	// Created, Pushed and Refreshed are zero if unknown.
	Created, Pushed, Refreshed time.Time
	Custom                     map[string]string
}

// Committed reports whether the segment has a final file.
func (s Segment) Committed() bool {
	return s.CRC != "" && (s.Status == "" || s.Status == "UPLOADED" || s.BuiltByReplicas())
}

// BuiltByReplicas reports whether each server may have built its own file from the stream, with its own CRC.
func (s Segment) BuiltByReplicas() bool { return s.Status == "DONE" }

const uploadLockLife = 10 * time.Minute

// UnmarshalJSON reads the controller's map of strings.
func (s *Segment) UnmarshalJSON(data []byte) error {
	var fields map[string]string
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	number := func(key string) int64 {
		value, err := strconv.ParseInt(fields[key], 10, 64)
		if err != nil {
			return -1
		}
		return value
	}
	instant := func(key string) time.Time { return epoch(number(key), "MILLISECONDS") }
	*s = Segment{
		Rows:      number("segment.total.docs"),
		Bytes:     number("segment.size.in.bytes"),
		Status:    fields["segment.realtime.status"],
		URL:       cmp.Or(fields["segment.download.url"], fields["segment.offline.download.url"], fields["segment.realtime.download.url"]),
		Encrypted: fields["segment.crypter"] != "",
		Locked:    time.Since(instant("segment.upload.start.time")) < uploadLockLife,
		Created:   instant("segment.creation.time"),
		Pushed:    instant("segment.push.time"),
		Refreshed: instant("segment.refresh.time"),
	}
	if crc := fields["segment.crc"]; crc != "-1" {
		s.CRC = crc
	}
	unit := fields["segment.time.unit"]
	start, end := epoch(number("segment.start.time"), unit), epoch(number("segment.end.time"), unit)
	if !start.IsZero() && !end.IsZero() {
		s.Span = table.Span{Start: start, End: end}
	}
	if custom := fields["custom.map"]; custom != "" {
		return json.Unmarshal([]byte(custom), &s.Custom)
	}
	return nil
}

var timeUnits = map[string]time.Duration{
	"NANOSECONDS": time.Nanosecond, "MICROSECONDS": time.Microsecond, "MILLISECONDS": time.Millisecond,
	"SECONDS": time.Second, "MINUTES": time.Minute, "HOURS": time.Hour, "DAYS": 24 * time.Hour,
}

// epoch gives the zero time for a count that is absent or out of range.
func epoch(count int64, unit string) time.Time {
	const longest = int64(1<<63 - 1)
	step := int64(timeUnits[unit])
	if step == 0 || count <= 0 || count > longest/step {
		return time.Time{}
	}
	return time.Unix(0, count*step).UTC()
}

// Segments returns the metadata of every segment, including some that have left the ideal state.
func (c *Client) Segments(ctx context.Context, t Table) (map[string]Segment, error) {
	var segments map[string]Segment
	err := c.get(ctx, pathf("/segments/%s/zkmetadata?type=%s", t.Raw, string(t.Type)), &segments)
	if IsNotFound(err) {
		return nil, table.Refuse("pinot-version", "%w; the table is gone, or the controller is older than Pinot 1.2.0", err)
	}
	return segments, err
}

// Segment returns one segment's metadata, and whether there is any.
func (c *Client) Segment(ctx context.Context, t Table, name string) (Segment, bool, error) {
	if err := checkSegment(name); err != nil {
		return Segment{}, false, err
	}
	var segment Segment
	err := c.get(ctx, pathf("/segments/%s/%s/metadata", t.String(), name), &segment)
	if IsNotFound(err) {
		return Segment{}, false, nil
	}
	return segment, err == nil, err
}
