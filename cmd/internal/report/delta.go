package report

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/segpurge/segpurge/lake/delta"
)

// Delta shows a Delta table's protocol, the three tests on its deletion vectors, and its columns.
func Delta(d delta.Inspection) string {
	yesNo := map[bool]string{true: "yes", false: "no"}
	s := newSheet()
	s.line("Delta table %s", d.Location)
	s.field("Version", strconv.FormatInt(d.Version, 10))
	s.field("Protocol", fmt.Sprintf("reader %d, writer %d", d.MinReaderVersion, d.MinWriterVersion))
	s.field("Reader features", strings.Join(d.ReaderFeatures, ", "))
	s.field("Writer features", strings.Join(d.WriterFeatures, ", "))
	s.field("Files", number(d.Files)+", of "+size(d.Bytes))
	s.field("Rows", number(d.Rows)+", and "+number(d.HiddenRows)+" that vectors hide")
	s.field("Vectors readable", yesNo[d.VectorsReadable])
	s.field("Vectors writable", yesNo[d.VectorsWritable])
	s.field("Free of vectors", yesNo[d.FreeOfVectors])
	s.field("Cannot be purged", d.ReadOnly)
	s.line("")
	s.row("COLUMN", "TYPE", "PARTITION")
	for _, column := range d.Columns {
		s.row(column.Name, column.Type, yesNo[column.Partition])
	}
	return s.String()
}
