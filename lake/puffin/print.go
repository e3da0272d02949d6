package puffin

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/segpurge/segpurge/lake/dv"
)

// MaxPrintedPositions bounds the cardinality of a vector that Print lists. A few bytes can declare billions.
const MaxPrintedPositions = 100_000_000

// Mode chooses what Print shows.
type Mode uint8

// The modes.
const (
	// Vectors gives {"referenced_data_file": …, "deleted_rows": […]} for each blob.
	Vectors Mode = iota + 1
	// PathsOnly leaves deleted_rows out. It reads no blob, so it cannot notice a damaged one.
	PathsOnly
	// Metadata gives each blob's footer entry, and is the only mode that allows blobs other than vectors.
	Metadata
)

// Print writes one line of JSON for each blob, in the footer's order. It writes nothing for a file that it rejects.
func Print(w io.Writer, file io.ReaderAt, size int64, mode Mode) error {
	footer, err := ReadFooter(file, size)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	switch mode {
	case Metadata:
		err = printMetadata(out, footer.Blobs)
	case Vectors, PathsOnly:
		err = printVectors(out, file, footer.Blobs, mode)
	default:
		err = fmt.Errorf("unknown output mode %d", mode)
	}
	if err != nil {
		return err
	}
	return out.Flush()
}

func printMetadata(out io.Writer, blobs []Blob) error {
	lines := json.NewEncoder(out)
	for _, blob := range blobs {
		if err := lines.Encode(blob); err != nil {
			return err
		}
	}
	return nil
}

// printVectors leaves write errors to the buffer, which remembers the first until it is flushed.
func printVectors(out *bufio.Writer, file io.ReaderAt, blobs []Blob, mode Mode) error {
	if i := slices.IndexFunc(blobs, func(b Blob) bool { return b.Type != VectorType }); i >= 0 {
		return fmt.Errorf("blob %d has the type %q, not %s; --metadata lists any file's blobs", i, blobs[i].Type, VectorType)
	}
	if mode == Vectors {
		if err := checkVectors(file, blobs); err != nil {
			return err
		}
	}
	for _, blob := range blobs {
		path, err := json.Marshal(blob.DataFile())
		if err != nil {
			return err
		}
		_, _ = fmt.Fprintf(out, `{"referenced_data_file":%s`, path)
		if mode == Vectors {
			positions, err := ReadVector(file, blob.Offset, blob.Length, blob.Cardinality())
			if err != nil {
				return err
			}
			if err := printPositions(out, positions); err != nil {
				return err
			}
		}
		_, _ = out.WriteString("}\n")
	}
	return nil
}

// checkVectors decodes every vector and keeps none, so that memory holds one at a time.
func checkVectors(file io.ReaderAt, blobs []Blob) error {
	byOffset := slices.SortedFunc(slices.Values(blobs), func(a, b Blob) int { return cmp.Compare(a.Offset, b.Offset) })
	for i := 1; i < len(byOffset); i++ {
		if before := byOffset[i-1]; before.Offset+before.Length > byOffset[i].Offset {
			return corrupt("the blobs at offsets %d and %d overlap", before.Offset, byOffset[i].Offset)
		}
	}
	for i, blob := range blobs {
		if blob.Cardinality() > MaxPrintedPositions {
			return fmt.Errorf("blob %d has a cardinality of %d, over the limit of %d that are printed; --paths-only and --metadata have no such limit",
				i, blob.Cardinality(), MaxPrintedPositions)
		}
		if _, err := ReadVector(file, blob.Offset, blob.Length, blob.Cardinality()); err != nil {
			return fmt.Errorf("blob %d: %w", i, err)
		}
	}
	return nil
}

func printPositions(out *bufio.Writer, positions *roaring64.Bitmap) error {
	_, _ = out.WriteString(`,"deleted_rows":[`)
	separator := ""
	for each := positions.Iterator(); each.HasNext(); separator = "," {
		if _, err := out.Write(strconv.AppendUint(append(out.AvailableBuffer(), separator...), each.Next(), 10)); err != nil {
			return err
		}
	}
	return out.WriteByte(']')
}

// ReadVector reads the vector that a footer or a manifest describes, and checks it against the declared cardinality.
func ReadVector(file io.ReaderAt, offset, length, cardinality int64) (*roaring64.Bitmap, error) {
	positions, err := dv.Read(file, offset, length)
	if err != nil {
		return nil, err
	}
	if actual := positions.GetCardinality(); actual != uint64(cardinality) {
		return nil, fmt.Errorf("%w: it holds %d positions, but its cardinality is given as %d", dv.ErrCorrupt, actual, cardinality)
	}
	return positions, nil
}
