package predicate

import (
	"encoding/binary"
	"hash/crc32"
	"math"
)

// A stored predicate is the magic, a version byte, the body, and a big-endian CRC-32 of all before it. In the body,
// numbers are uvarints and byte strings follow their length.
const (
	magic         = "SPPR"
	formatVersion = 1
)

// Marshal gives all of the predicate, literals included. Equal predicates give equal bytes.
func (p *Predicate) Marshal() []byte {
	e := append(encoder(magic), formatVersion)
	e.flags(p.lake)
	e.number(len(p.notes))
	for _, note := range p.notes {
		e.text(note)
	}
	e.node(p.root)
	return binary.BigEndian.AppendUint32(e, crc32.ChecksumIEEE(e))
}

type encoder []byte

func (e *encoder) uint(n uint64) { *e = binary.AppendUvarint(*e, n) }

func (e *encoder) number(n int) { e.uint(uint64(n)) }

func (e *encoder) text(s string) {
	e.number(len(s))
	*e = append(*e, s...)
}

func (e *encoder) flags(flags ...bool) {
	bits := 0
	for i, set := range flags {
		if set {
			bits |= 1 << i
		}
	}
	e.number(bits)
}

func (e *encoder) node(n *node) {
	e.number(int(n.op))
	if n.op <= opKeys {
		e.number(len(n.children))
		for _, child := range n.children {
			e.node(child)
		}
	} else {
		e.subject(n.subject)
		e.flags(n.negated, n.interval.lowOpen, n.interval.highOpen)
	}
	switch n.op {
	case opIn, opKeys:
		e.number(n.set.len())
		for i := range n.set.len() {
			e.number(len(n.set.at(i)))
		}
		*e = append(*e, n.set.blob...)
	case opRange:
		e.value(n.interval.low)
		e.value(n.interval.high)
	case opPattern:
		e.number(int(n.pattern.kind))
		e.text(n.pattern.source)
	case opJSONMatch:
		e.text(n.filter.source)
	}
}

func (e *encoder) subject(s subject) {
	c := s.column
	e.text(c.Name)
	e.number(int(c.Type))
	e.flags(c.MultiValue, c.FSTIndex, c.JSONIndex, c.Time.Local)
	e.uint(uint64(c.Time.Unit))
	e.text(c.Time.Pattern)
	e.text(c.Time.Zone)
	e.number(len(s.steps))
	for _, step := range s.steps {
		if e.number(int(step.function)); step.function == fnExtract {
			e.text(step.extract.source)
			e.number(int(step.extract.result))
			e.value(step.extract.fallback)
		}
	}
}

func (e *encoder) value(v *Value) {
	if e.flags(v != nil); v != nil {
		e.uint(uint64(v.Int))
		e.uint(math.Float64bits(v.Float))
		e.text(string(v.Bytes))
	}
}
