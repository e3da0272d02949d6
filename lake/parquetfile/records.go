package parquetfile

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go/format"
)

// EachJSON visits every row as a JSON object, which lasts until visit returns. It is how a Delta checkpoint reads like
// a commit. Null fields and those for which keep is false are left out; keep is not asked about the inside of a list or
// a map. Byte arrays are strings, dates and timestamps are ISO 8601, and a float that is not finite is null.
func (f *File) EachJSON(ctx context.Context, keep func(path []string) bool, visit func(row []byte) error) error {
	var leaves []*node
	root := project(f.root, keep, &leaves)
	for g := range f.footer.Groups {
		if root == nil || f.footer.Groups[g].Rows == 0 {
			continue
		}
		if err := f.eachJSONInGroup(ctx, &f.footer.Groups[g], root, leaves, visit); err != nil {
			return err
		}
	}
	return nil
}

// record is a node that is read. Its leaves are those from one index up to another.
type record struct {
	*node
	fields   []*record
	from, to int
	key      []byte
}

func project(n *node, keep func([]string) bool, leaves *[]*node) *record {
	r := &record{node: n, from: len(*leaves), key: append(appendString(nil, []byte(n.Name)), ':')}
	if n.isLeaf() {
		*leaves = append(*leaves, n)
	}
	for _, child := range n.children {
		if child.maxRep > 0 || keep(child.path) {
			if field := project(child, keep, leaves); field != nil {
				r.fields = append(r.fields, field)
			}
		}
	}
	if r.to = len(*leaves); r.to == r.from {
		return nil
	}
	return r
}

func (f *File) eachJSONInGroup(ctx context.Context, group *rowGroup, root *record, leaves []*node, visit func([]byte) error) (err error) {
	a := assembler{cursors: make(cursors, len(leaves))}
	defer a.release()
	for i, leaf := range leaves {
		if a.cursors[i], err = f.openCursor(group, leaf); err != nil {
			return err
		}
	}
	for row := range group.Rows {
		if row%rowsPerCheck == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		a.out = a.out[:0]
		a.object(root)
		if err := a.failure(); err != nil {
			return err
		}
		if len(a.out) > MaxPageBytes {
			return tooLarge("row's size", int64(len(a.out)), MaxPageBytes)
		}
		if err := visit(a.out); err != nil {
			return err
		}
	}
	return nil
}

type assembler struct {
	cursors
	out []byte
}

// absent moves past the record if it is null or an empty list.
func (a *assembler) absent(r *record) bool {
	if a.cursors[r.from].def() >= r.maxDef {
		return false
	}
	for _, c := range a.cursors[r.from:r.to] {
		c.take()
	}
	return true
}

func (a *assembler) object(r *record) {
	a.out = append(a.out, '{')
	empty := len(a.out)
	for _, field := range r.fields {
		if !field.repeated() && a.absent(field) {
			continue
		}
		if len(a.out) > empty {
			a.out = append(a.out, ',')
		}
		a.out = append(a.out, field.key...)
		if field.repeated() {
			a.repeat(field, "[]", a.value)
		} else {
			a.value(field)
		}
	}
	a.out = append(a.out, '}')
}

func (a *assembler) repeat(r *record, brackets string, element func(*record)) {
	a.out = append(a.out, brackets[0])
	for more := !a.absent(r); more; {
		element(r)
		if more = a.cursors[r.from].rep() == r.maxRep && len(a.out) <= MaxPageBytes; more {
			a.out = append(a.out, ',')
		}
	}
	a.out = append(a.out, brackets[1])
}

func (a *assembler) optional(r *record) {
	if a.absent(r) {
		a.out = append(a.out, "null"...)
	} else {
		a.value(r)
	}
}

func (a *assembler) value(r *record) {
	if r.isLeaf() {
		if stored, ok := a.cursors[r.from].take(); ok {
			a.out = appendScalar(a.out, r.node, stored)
		} else {
			a.out = append(a.out, "null"...)
		}
		return
	}
	switch inner := r.fields[0]; {
	case len(r.fields) > 1 || !inner.repeated():
		a.object(r)
	case r.isMap() && len(inner.fields) == 2:
		a.repeat(inner, "{}", func(entry *record) {
			a.optional(entry.fields[0])
			a.out = append(a.out, ':')
			a.optional(entry.fields[1])
		})
	case r.isList() && len(inner.fields) == 1:
		a.repeat(inner, "[]", func(wrapper *record) { a.optional(wrapper.fields[0]) })
	case r.isList():
		a.repeat(inner, "[]", a.value)
	default:
		a.object(r)
	}
}

func appendScalar(dst []byte, leaf *node, stored []byte) []byte {
	scale, decimal := leaf.scale()
	switch unit := leaf.timeUnit(); {
	case decimal && scale >= 0 && scale <= math.MaxInt8 && (leaf.order == signed || leaf.order == bigSigned):
		return append(dst, DecimalText(decimalOf(integerOf(leaf), scale)(new([]byte), stored))...)
	case leaf.Type.V == format.Boolean:
		return strconv.AppendBool(dst, stored[0] != 0)
	case leaf.order == julian:
		return time.UnixMicro(int96Count(stored, time.Microsecond)).UTC().AppendFormat(dst, `"`+time.RFC3339Nano+`"`)
	case leaf.order == signed && unit != 0:
		return time.UnixMicro(rescale(signedOf(stored), unit, time.Microsecond)).UTC().AppendFormat(dst, timeLayout(leaf))
	case leaf.order == signed:
		return strconv.AppendInt(dst, signedOf(stored), 10)
	case leaf.order == unsigned:
		return strconv.AppendUint(dst, unsignedOf(stored), 10)
	case leaf.order == floating:
		if number := floatOf(stored); !math.IsNaN(number) && !math.IsInf(number, 0) {
			return strconv.AppendFloat(dst, number, 'g', -1, leaf.width*8)
		}
		return append(dst, "null"...)
	}
	return appendString(dst, stored)
}

func timeLayout(leaf *node) string {
	if leaf.timeUnit() == day {
		return `"` + time.DateOnly + `"`
	}
	if stamp, ok := logical[*format.TimestampType](leaf); ok && !stamp.IsAdjustedToUTC {
		return `"2006-01-02T15:04:05.999999"`
	}
	return `"` + time.RFC3339Nano + `"`
}

func appendString(dst, text []byte) []byte {
	if !slices.ContainsFunc(text, func(b byte) bool { return b < ' ' || b == '"' || b == '\\' }) {
		return append(append(append(dst, '"'), text...), '"')
	}
	quoted, _ := json.Marshal(string(text)) // A string always marshals.
	return append(dst, quoted...)
}
