package iceberg

import (
	"bytes"
	"context"
	"errors"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
)

// A note is a record of our own in a table's metadata folder: a claim or a journal. It is an Avro file named by a UUID,
// like the others there, since a table bucket stores no other kind.
const noteFormat = 1

func writeNote[T any](ctx context.Context, files *storage, path string, note T) error {
	schema, err := avro.SchemaFor[T]()
	if err != nil {
		return err
	}
	var body bytes.Buffer
	w, err := ocf.NewWriter(&body, schema)
	if err != nil {
		return err
	}
	if err := errors.Join(w.Encode(&note), w.Close()); err != nil {
		return err
	}
	return files.write(ctx, path, &body)
}

func decodeNote[T any](data []byte) (T, error) {
	return decodeAvro(func() (note T, _ error) {
		records, err := ocf.NewReader(bytes.NewReader(data))
		if err != nil {
			return note, err
		}
		defer records.Close()
		err = records.Decode(&note)
		return note, err
	})
}
