package predicate

import (
	"encoding/hex"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func quoteText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

var optionClause = regexp.MustCompile(`(?i)option\s*\(`)

// travels reports whether every version reads the text back from a literal. Most collapse doubled quotes twice, old
// ones cut OPTION(…) out of the query wherever it stands, and NUL pads dictionaries and separates a range's bounds.
func travels(text string) bool {
	return !strings.Contains(text, "''") && !strings.Contains(text, "\x00") && utf8.ValidString(text) &&
		(!strings.Contains(text, "(") || !optionClause.MatchString(text))
}

// brokerLiteral quotes all numbers but integers, because a server parses quoted text straight into the column's type.
func brokerLiteral(t Type, v Value) string {
	switch {
	case t.isInteger() && v.Int != math.MinInt64:
		return strconv.FormatInt(v.Int, 10)
	case t.isInteger():
		return quoteText(strconv.FormatInt(v.Int, 10))
	case t.isFloat():
		return quoteText(strings.Replace(strconv.FormatFloat(v.Float, 'g', -1, floatBits(t)), "Inf", "Infinity", 1))
	case t == Decimal:
		return quoteText(DecimalText(v.Bytes))
	case t.isText():
		return quoteText(string(v.Bytes))
	}
	return quoteText(hex.EncodeToString(v.Bytes))
}

func (r *renderer) leaf(n *node) string {
	name := quoteName(n.column.Name)
	notNull := name + " IS NOT NULL"
	var test string
	switch {
	case slices.ContainsFunc(n.steps, func(s step) bool { return s.function == fnExtract }):
		test = r.extraction(n)
	case n.op == opNotNull && n.negated:
		return name + " IS NULL"
	case n.op == opNotNull:
		return notNull
	case n.op == opJSONMatch:
		test = r.jsonMatch(n)
	default:
		test = r.test(n, applySteps(name, n.steps))
	}
	if n.selectsNulls() {
		return anyOf(name+" IS NULL", allOf(notNull, test))
	}
	return allOf(notNull, test)
}

func applySteps(operand string, steps []step) string {
	for _, s := range steps {
		operand = functionNames[s.function] + "(" + operand + ")"
	}
	return operand
}

// test renders a leaf's test and negation for rows that are not null.
func (r *renderer) test(n *node, operand string) string {
	switch n.op {
	case opIn:
		return r.membership(n, operand)
	case opRange:
		return r.interval(n, operand)
	default:
		return r.regexp(n, operand, n.pattern.portable)
	}
}

// regexp turns off the case folding that versions before 1.5 always apply.
func (r *renderer) regexp(n *node, operand, portable string) string {
	if n.column.FSTIndex && len(n.steps) == 0 {
		if n.column.MultiValue {
			return r.widen(everything)
		}
		operand = "SUBSTR(" + operand + ", 0)" // An index would read the pattern as Lucene's; it serves only bare columns.
	}
	if !travels(portable) {
		return r.widen(everything)
	}
	test := "REGEXP_LIKE(" + operand + ", '(?-i)" + portable + "')"
	if n.negated {
		return not(test)
	}
	return test
}

func (r *renderer) membership(n *node, operand string) string {
	t := n.result().Type
	if t == Decimal && !n.column.MultiValue {
		return r.decimals(n, operand)
	}
	if n.negated && n.set.isLarge() {
		return r.widen(everything)
	}
	var literals, parts []string
	for _, v := range n.set.sorted() {
		switch text := string(v.Bytes); {
		case !t.isText() || travels(text):
			literals = append(literals, brokerLiteral(t, v))
		case utf8.ValidString(text):
			var spelt strings.Builder
			for _, c := range text {
				spelt.WriteString(escapeRune(c))
			}
			parts = append(parts, r.regexp(n, operand, `\A`+spelt.String()+`\z`))
		default:
			parts = append(parts, r.widen(everything))
		}
	}
	if len(literals) > 0 {
		keyword := " IN ("
		if n.negated {
			keyword = " NOT IN ("
		}
		parts = append(parts, operand+keyword+strings.Join(literals, ", ")+")")
	}
	if n.negated {
		return allOf(parts...)
	}
	return anyOf(parts...)
}

// sorted is in order of value if the set is small enough for a person to read.
func (s *set) sorted() []Value {
	values := make([]Value, s.len())
	for i := range values {
		values[i] = s.value(i)
	}
	if len(values) <= maxExactKeys {
		slices.SortFunc(values, s.order.compare)
	}
	return values
}

// decimals avoids = and IN, which find only one of 1.0 and 1.00.
func (r *renderer) decimals(n *node, operand string) string {
	if n.set.len() > maxExactKeys {
		if n.negated {
			return r.widen(everything)
		}
		hull := &node{op: opRange, subject: n.subject, interval: interval{low: &n.set.min, high: &n.set.max}}
		return r.widen(r.interval(hull, operand))
	}
	var parts []string
	for _, v := range n.set.sorted() {
		parts = append(parts, r.interval(&node{op: opRange, subject: n.subject, interval: interval{low: &v, high: &v}}, operand))
	}
	if n.negated {
		return not(anyOf(parts...))
	}
	return anyOf(parts...)
}

func (r *renderer) interval(n *node, operand string) string {
	t, bounds := n.result().Type, n.interval
	isNumber := t.isInteger() || t.isFloat()
	for _, bound := range []*Value{bounds.low, bounds.high} {
		// Pinot passes a range on as text, in which * means unbounded and an empty bound is lost.
		if bound != nil && !isNumber && (len(bound.Bytes) == 0 || t.isText() && (string(bound.Bytes) == "*" || !travels(string(bound.Bytes)))) {
			return r.widen(everything)
		}
	}
	var test string
	switch {
	case t.isFloat() && bounds.high == nil && !n.column.MultiValue:
		// NaN is above every number here, but on a raw column it fails every comparison.
		opposite := interval{high: bounds.low, highOpen: !bounds.lowOpen}
		return r.interval(&node{op: opRange, subject: n.subject, interval: opposite, negated: !n.negated}, operand)
	case t == Decimal:
		test = decimalRange(operand, bounds)
	case isNumber:
		// An open bound at the end of a type's range is an error on a raw column; a closed one never is.
		low, high, ok := bounds.closed(t)
		if test = nothing; ok {
			closed := interval{low: &low, high: &high}
			if bounds.low == nil {
				closed.low = nil
			} else if bounds.high == nil {
				closed.high = nil
			}
			test = closed.sql(t, operand)
		}
	default:
		test = bounds.sql(t, operand)
	}
	if n.negated {
		return not(test)
	}
	return test
}

// decimalRange moves each bound outwards or inwards by less than any stored number could differ from it, so that a
// dictionary's binary search never lands on one of several equal entries.
func decimalRange(operand string, r interval) string {
	const extraDigits = 200
	nudged := func(v *Value, up bool) *Value {
		if v == nil {
			return nil
		}
		d := decodeDecimal(v.Bytes)
		scale := max(d.scale, 0) + extraDigits
		unscaled := powerOfTen(scale - d.scale)
		unscaled.Mul(unscaled, d.unscaled())
		if up {
			unscaled.Add(unscaled, powerOfTen(0))
		} else {
			unscaled.Sub(unscaled, powerOfTen(0))
		}
		return &Value{Bytes: newDecimal(unscaled, scale).append(nil)}
	}
	return interval{low: nudged(r.low, r.lowOpen), high: nudged(r.high, !r.highOpen)}.sql(Decimal, operand)
}

// sql keeps both bounds in one BETWEEN where it can: on a multi-value column, two conditions could take two values.
func (r interval) sql(t Type, operand string) string {
	if r.low != nil && r.high != nil && (order{typ: t}).compare(*r.low, *r.high) > 0 {
		return nothing
	}
	if r.low != nil && r.high != nil && !r.lowOpen && !r.highOpen {
		return "(" + operand + " BETWEEN " + brokerLiteral(t, *r.low) + " AND " + brokerLiteral(t, *r.high) + ")"
	}
	var parts []string
	if r.low != nil {
		parts = append(parts, operand+" "+operator(">", r.lowOpen)+" "+brokerLiteral(t, *r.low))
	}
	if r.high != nil {
		parts = append(parts, operand+" "+operator("<", r.highOpen)+" "+brokerLiteral(t, *r.high))
	}
	return allOf(parts...)
}
