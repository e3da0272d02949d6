package keyfile_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"log"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
	"golang.org/x/text/encoding/unicode"

	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/predicate/keyfile"
)

var schema = predicate.Schema{Columns: []predicate.Column{
	{Name: "userId", Type: predicate.String}, {Name: "tenant", Type: predicate.Long}, {Name: "attrs.id", Type: predicate.String},
	{Name: "at", Type: predicate.Timestamp}, {Name: "day", Type: predicate.Date}, {Name: "price", Type: predicate.Decimal},
	{Name: "span", Type: predicate.Bytes},
}}

var noon = time.Date(2025, 1, 1, 12, 0, 0, 0, time.UTC)

var table = predicate.Memory{
	{"userId": "zoë", "tenant": 1, "attrs.id": "a", "at": noon.UnixMilli(), "day": 20089, "price": []byte{0, 1, 15}, "span": []byte{0xAB}},
	{"userId": "bob", "tenant": 1<<53 + 1},
	{"userId": "zoë", "tenant": 1<<53 + 1},
	{"userId": "", "tenant": 1},
	{"userId": "null"},
	{"userId": " bob, jr"},
}

func read(options keyfile.Options, contents ...string) (*predicate.Predicate, error) {
	var files []keyfile.File
	for _, content := range contents {
		files = append(files, keyfile.File{Name: "keys", Data: strings.NewReader(content), Size: int64(len(content))})
	}
	return keyfile.Read(context.Background(), schema, files, options)
}

func selected(t *testing.T, options keyfile.Options, contents ...string) []uint32 {
	t.Helper()
	p, err := read(options, contents...)
	require.NoError(t, err)
	rows, err := p.Eval(t.Context(), table)
	require.NoError(t, err)
	return rows.ToArray()
}

func parquetOf[Row any](t testing.TB, rows ...Row) string {
	var file bytes.Buffer
	require.NoError(t, parquet.Write(&file, rows, parquet.MaxRowsPerRowGroup(max(int64(len(rows))/2, 1))))
	return file.String()
}

func avroOf(t testing.TB, fields string, records ...map[string]any) string {
	var file bytes.Buffer
	writer, err := ocf.NewWriter(&file, avro.MustParse(`{"type": "record", "name": "key", "fields": [`+fields+`]}`))
	require.NoError(t, err)
	for _, record := range records {
		require.NoError(t, writer.Encode(record))
	}
	require.NoError(t, writer.Close())
	return file.String()
}

type pair struct {
	User   *string `parquet:"userId,optional"`
	Tenant int64   `parquet:"tenant"`
}

const pairFields = `{"name": "userId", "type": ["null", "string"]}, {"name": "tenant", "type": "long"}`

// sameKeys all hold the keys of rows 0 and 1.
func sameKeys(t testing.TB) map[string]string {
	const clean = "userId,tenant\nzoë,1\nbob,9007199254740993\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.NewReplacer(",", "\t", "\n", "\r\n").Replace(clean))
	require.NoError(t, err)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err = packer.Write([]byte(clean))
	require.NoError(t, errors.Join(err, packer.Close()))
	return map[string]string{
		"clean":           clean,
		"UTF-16 and tabs": utf16,
		"gzip":            packed.String(),
		"BOM and CRLF":    "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"semicolons":      "sep=;\nTENANT;UserID;\n1.0;\"zoë\";\n;;\n9007199254740993;bob;",
		"title":           "\"Erasure\" requests, March\n,\n\n" + clean,
		"padded":          strings.ReplaceAll(clean, ",", " , "),
		"concatenated":    clean + "\uFEFF" + clean,
		"empty fields":    clean + ",1\nzoë,\nzoë,NULL\n",
		"JSON lines":      `{"userId": "zo\u00eb", "tenant": 1}` + "\r\n\n" + `{"tenant": "9007199254740993", "userId": "bob"}`,
		"JSON lacks one":  "{\"userId\": \"zoë\"}\n{\"userId\": \"zoë\", \"tenant\": 1}\n{\"tenant\": 1}\n{\"userId\": \"bob\", \"tenant\": 9007199254740993}",
		"JSON array":      "[\n{\"userId\": \"zoë\",\n\"tenant\": 1}, {\"userId\": \"bob\", \"tenant\": 9007199254740993}, {\"userId\": null, \"tenant\": 1}]",
		"Parquet":         parquetOf(t, pair{new("zoë"), 1}, pair{nil, 1}, pair{new(""), 1}, pair{new("bob"), 1<<53 + 1}),
		"Avro": avroOf(t, pairFields, map[string]any{"userId": "zoë", "tenant": 1}, map[string]any{"userId": nil, "tenant": 1},
			map[string]any{"userId": "bob", "tenant": 1<<53 + 1}),
	}
}

func TestEveryWayToSaveKeysSelectsTheSameRows(t *testing.T) {
	for name, content := range sameKeys(t) {
		t.Run(name, func(t *testing.T) { require.Equal(t, []uint32{0, 1}, selected(t, keyfile.Options{}, content)) })
	}
}

func TestTypedFields(t *testing.T) {
	type typed struct {
		Attrs struct {
			ID string `parquet:"id"`
		} `parquet:"attrs"`
		At     time.Time `parquet:"at,timestamp(microsecond)"`
		Day    int32     `parquet:"day,date"`
		Price  int64     `parquet:"price,decimal(2:9)"`
		Span   []byte    `parquet:"span"`
		Tenant float64   `parquet:"tenant"`
	}
	row := typed{At: noon, Day: 20089, Price: 150, Span: []byte{0xAB}, Tenant: 1}
	row.Attrs.ID = "a"
	for name, content := range map[string]string{
		"CSV":     "attrs.id,at,day,price,span\na,2025-01-01 13:00:00+01:00,2025-01-01,1.50,AB",
		"JSON":    `{"attrs": {"id": "a"}, "at": 1735732800000, "price": 1.5, "span": "ab"}`,
		"Parquet": parquetOf(t, row),
		"Avro": avroOf(t, `{"name": "attrs", "type": {"type": "record", "name": "a", "fields": [{"name": "id", "type": "string"}]}},
			{"name": "at", "type": {"type": "long", "logicalType": "timestamp-micros"}},
			{"name": "day", "type": {"type": "int", "logicalType": "date"}}, {"name": "span", "type": "bytes"},
			{"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}}`,
			map[string]any{"attrs": map[string]any{"id": "a"}, "at": noon, "day": 20089, "span": []byte{0xAB}, "price": big.NewRat(3, 2)}),
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, []uint32{0}, selected(t, keyfile.Options{}, content)) })
	}
}

func TestQuotesSettleADoubt(t *testing.T) {
	require.Equal(t, []uint32{4, 5}, selected(t, keyfile.Options{}, "userId\n\"null\"\n\" bob, jr\"\n\"\"\n"))
}

func TestDecomposedAccentsAreNoted(t *testing.T) {
	p, err := read(keyfile.Options{}, "userId\nzoe\u0308\nzoë\n")
	require.NoError(t, err)
	require.Contains(t, p.Notes(), "Values with accents as separate characters, which match only text stored so: 1.")
}

func TestOptions(t *testing.T) {
	require.Equal(t, []uint32{0}, selected(t, keyfile.Options{Format: "csv", Delimiter: ":"}, "userId:tenant\nzoë:1"))
	require.Equal(t, []uint32{1}, selected(t, keyfile.Options{Format: "TSV"}, "userId\nbob\nsmith, john"))
	for _, bad := range []keyfile.Options{{Format: "ORC"}, {Format: "PARQUET"}, {Format: "AVRO"}, {Format: "JSON"}, {Delimiter: ";;"}} {
		_, err := read(bad, "userId\nbob\n")
		require.ErrorAs(t, err, new(*predicate.Error), bad)
	}
}

func TestFilesAreCombined(t *testing.T) {
	files := []string{"userId\nbob\n", `{"userId": "null"}`, "tenant,userId\n1,zoë\n2,", "userId\n"}
	require.Equal(t, []uint32{0, 1, 4}, selected(t, keyfile.Options{}, files...))
	p, err := read(keyfile.Options{}, files...)
	require.NoError(t, err)
	require.Equal(t, []string{"Keys read: 3.", "Keys with a null or empty field, which match nothing: 1."}, p.Notes())
	require.Empty(t, selected(t, keyfile.Options{}, "userId\n"))
}

func TestRefusalsNameTheCauseAndNoKey(t *testing.T) {
	whole := sameKeys(t)
	for _, c := range [][2]string{
		{"", "no header"},
		{"secret\nsecret2\n", "no header"},
		{"usrId\nsecret\n", `did you mean "userId"`},
		{"userId,tenat\nsecret,1\n", `field 2: the table has no column "tenat"; did you mean "tenant"`},
		{"userId,USERID\nsecret,x\n", "named twice"},
		{"title\n\nuserId,tenant\nx,1\ny,secret\n", `line 5: a value does not fit column "tenant"`},
		{"userId,tenant\nsecret\n", "line 2: it has 1 fields"},
		{",userId\n0,secret\n", "cell 1 has no name"},
		{"userId\nsecret, john\n", "cell 2 has no name"},
		{"userId\n\"secret\nbob\n", "line 2: a quote"},
		{"userId\nsecret \n", "spaces around"},
		{"userId\nnull\n", "null or a word"},
		{"userId\n1.23457E+15\n", "rounded"},
		{"tenant\n1.23457E+15\n", "rounded"},
		{"tenant\n1.000\n", "separators"},
		{"userId\nx\nsecret\xEB\n", "line 3 is not UTF-8"},
		{"u\x00s\x00e\x00r\x00", "byte order mark"},
		{"PK\x03\x04secret", "save the sheet as CSV"},
		{"{\"userId\": \"x\"}\n{\"userId\": \"secret", "line 2 is not valid JSON"},
		{`{"userId": "x", "note": 1}`, `no column "note"`},
		{`{"secret": true}`, "no such column"},
		{`{"userId": "secret", "userId": "x"}`, "named twice"},
		{`{"userId": ["secret"]}`, "is a list"},
		{`["secret"]`, "item 1: a key must be an object"},
		{strings.Repeat(`{"a":`, 1000), "nest"},
		{whole["Parquet"][:len(whole["Parquet"])-9], "damaged"},
		{whole["Avro"][:len(whole["Avro"])-9], "damaged"},
		{whole["gzip"][:len(whole["gzip"])-9], "damaged"},
		{parquetOf(t, struct{ Tenant float64 }{1 << 53}), `row 1: the field for column "tenant"`},
		{parquetOf(t, struct{ UserID []string }{[]string{"secret"}}), "is a list"},
	} {
		_, err := read(keyfile.Options{}, c[0])
		require.ErrorAs(t, err, new(*predicate.Error), "%.40q", c[0])
		require.ErrorContains(t, err, c[1])
		require.NotContains(t, err.Error(), "secret")
	}
}

type failingDisk struct{ *strings.Reader }

var errDisk = errors.New("disk failed")

func (d failingDisk) ReadAt(p []byte, offset int64) (int, error) {
	if offset+int64(len(p)) > 8 {
		return 0, errDisk
	}
	return d.Reader.ReadAt(p, offset)
}

func TestAFailedReadIsNoRefusal(t *testing.T) {
	for name, content := range sameKeys(t) {
		file := keyfile.File{Data: failingDisk{strings.NewReader(content)}, Size: int64(len(content))}
		_, err := keyfile.Read(t.Context(), schema, []keyfile.File{file}, keyfile.Options{})
		require.ErrorIs(t, err, errDisk, name)
	}
}

func TestAFileShorterThanItsSizeIsAnError(t *testing.T) {
	file := keyfile.File{Data: strings.NewReader("tenant\n12"), Size: 11}
	_, err := keyfile.Read(t.Context(), schema, []keyfile.File{file}, keyfile.Options{})
	require.ErrorContains(t, err, "unexpected EOF")
}

func FuzzRead(f *testing.F) {
	for _, content := range sameKeys(f) {
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content string) {
		if p, err := read(keyfile.Options{}, content); err != nil {
			require.ErrorAs(t, err, new(*predicate.Error))
		} else {
			require.NotEmpty(t, p.Columns())
		}
	})
}

func ExampleRead() {
	const csv = "Erasure requests\nUSERID;tenant\nbob;7\n;8\n"
	file := keyfile.File{Name: "keys.csv", Data: strings.NewReader(csv), Size: int64(len(csv))}
	p, err := keyfile.Read(context.Background(), schema, []keyfile.File{file}, keyfile.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(p.Shape())
	fmt.Println(strings.Join(p.Notes(), "\n"))
	// Output:
	// (tenant, userId) IN (?, ...)
	// Keys read: 1.
	// Keys with a null or empty field, which match nothing: 1.
	// Lines passed over as a title or a repeated header: 1.
}

func BenchmarkRead(b *testing.B) {
	const million = 1_000_000
	type single struct {
		User string `parquet:"userId"`
	}
	one, two, lines, rows := []byte("userId\n"), []byte("userId,tenant\n"), []byte(nil), make([]single, million)
	for i := range million {
		rows[i].User = fmt.Sprint("user-", i)
		one, two = fmt.Appendf(one, "user-%d\n", i), fmt.Appendf(two, "user-%d,%d\n", i, i%1000)
		lines = fmt.Appendf(lines, "{\"userId\": \"user-%d\"}\n", i)
	}
	for name, content := range map[string]string{"csv": string(one), "csv-two-fields": string(two), "json": string(lines), "parquet": parquetOf(b, rows...)} {
		b.Run("keys=1M/"+name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, err := read(keyfile.Options{}, content)
				require.NoError(b, err)
			}
		})
	}
}
