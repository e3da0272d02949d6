package predicate

// Type is a column's logical type. The zero value is not a type.
type Type uint8

// The types that a predicate can be written against. Opaque is any other: it allows only IS [NOT] NULL.
const (
	Int Type = iota + 1
	Long
	Float
	Double
	Decimal
	Boolean
	Timestamp
	Date
	String
	JSON
	Bytes
	Opaque
)

// Column describes one column of a table.
type Column struct {
	Name       string
	Type       Type
	MultiValue bool
}

// Schema is the columns that a predicate may name.
type Schema struct {
	Columns []Column
}
