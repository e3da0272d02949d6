package clustertest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/internal/fixture" //nolint:depguard // Only tests import this package.
)

// Archive is a segment as a tar.gz.
type Archive []byte

// ReadArchive reads a fixture such as "pinot/store/spans/spans_0.tar.gz".
func ReadArchive(t testing.TB, name string) Archive {
	t.Helper()
	archive, err := os.ReadFile(fixture.Path(t, name))
	require.NoError(t, err)
	return archive
}

// Events reads a tiny segment of the events table. In "some", 2 of 6 rows have name = 'bob'; in "all", 3 of 3; in
// "none", 0 of 3; and "merged" holds the rows of "some" twice.
func Events(t testing.TB, kind string) Archive {
	t.Helper()
	return ReadArchive(t, "cluster/events/"+kind+".tar.gz")
}

var nameProperty = regexp.MustCompile(`(?m)^segment\.name ?=.*$`)

// Relabel gives a segment another name, and another CRC unless crc is empty.
func Relabel(t testing.TB, archive Archive, name, crc string) Archive {
	t.Helper()
	return archive.edit(t, func(header *tar.Header, content []byte) []byte {
		_, rest, _ := strings.Cut(header.Name, "/")
		header.Name = name + "/" + rest
		switch path.Base(rest) {
		case "metadata.properties":
			return nameProperty.ReplaceAllLiteral(content, []byte("segment.name = "+name))
		case "creation.meta":
			if number, err := strconv.ParseUint(crc, 10, 64); err == nil {
				binary.BigEndian.PutUint64(content, number)
			}
		}
		return content
	})
}

func (a Archive) edit(t testing.TB, change func(*tar.Header, []byte) []byte) Archive {
	t.Helper()
	var out bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	writer := tar.NewWriter(zipped)
	err := a.each(func(header *tar.Header, content []byte) error {
		content = change(header, content)
		header.Size, header.Format = int64(len(content)), tar.FormatGNU
		header.PAXRecords = nil
		if err := writer.WriteHeader(header); err != nil {
			return err
		}
		_, err := writer.Write(content)
		return err
	})
	require.NoError(t, errors.Join(err, writer.Close(), zipped.Close()))
	return out.Bytes()
}

func (a Archive) each(visit func(*tar.Header, []byte) error) error {
	unzipped, err := gzip.NewReader(bytes.NewReader(a))
	if err != nil {
		return err
	}
	for entries := tar.NewReader(unzipped); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		content, err := io.ReadAll(entries)
		if err != nil {
			return err
		}
		if err := visit(header, content); err != nil {
			return err
		}
	}
}

// Holds reports whether any unpacked file has the text.
func (a Archive) Holds(t testing.TB, text string) bool {
	t.Helper()
	found := false
	require.NoError(t, a.each(func(_ *tar.Header, content []byte) error {
		found = found || bytes.Contains(content, []byte(text))
		return nil
	}))
	return found
}

// CRC reads the archive's own CRC.
func (a Archive) CRC(t testing.TB) string { return a.read(t).crc }

// segmentFile is what a controller reads of an archive. It is read here without the product's code.
type segmentFile struct {
	archive    Archive
	name, crc  string
	properties map[string]string
	rows       []Row
}

func (a Archive) read(t testing.TB) *segmentFile {
	t.Helper()
	file, err := readSegmentFile(a)
	require.NoError(t, err)
	return file
}

func readSegmentFile(archive Archive) (*segmentFile, error) {
	file := &segmentFile{archive: archive, properties: map[string]string{}}
	err := archive.each(func(header *tar.Header, content []byte) error {
		switch base := path.Base(header.Name); {
		case base == "creation.meta" && len(content) >= 8:
			file.crc = strconv.FormatUint(binary.BigEndian.Uint64(content), 10)
		case base == "metadata.properties":
			for line := range strings.Lines(string(content)) {
				key, value, _ := strings.Cut(line, "=")
				file.properties[strings.TrimSpace(key)] = strings.TrimSpace(value)
			}
		}
		return nil
	})
	if file.name = file.properties["segment.name"]; err == nil && (file.name == "" || file.crc == "") {
		err = errors.New("the archive has no segment metadata")
	}
	return file, err
}

// describe fills in the ZooKeeper fields that come from the file.
func (s *segmentFile) describe(fields map[string]string, url string) {
	fields["segment.crc"] = s.crc
	fields["segment.download.url"] = url
	fields["segment.size.in.bytes"] = strconv.Itoa(len(s.archive))
	for _, key := range []string{"segment.total.docs", "segment.start.time", "segment.end.time", "segment.time.unit"} {
		if value := s.properties[key]; value != "" {
			fields[key] = value
		}
	}
}
