package predicate

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"time"
)

var errDamaged = errors.New("the stored predicate is damaged")

// maxTreeDepth allows an OR and an AND inside each pair of parentheses, and a few levels from And and Or.
const maxTreeDepth = 2*MaxDepth + 32

// Unmarshal is the inverse of Marshal. The result keeps no reference to data.
func Unmarshal(data []byte) (*Predicate, error) {
	end := len(data) - crc32.Size
	if end <= len(magic) || string(data[:len(magic)]) != magic || binary.BigEndian.Uint32(data[end:]) != crc32.ChecksumIEEE(data[:end]) {
		return nil, errDamaged
	}
	if version := data[len(magic)]; version != formatVersion {
		return nil, fmt.Errorf("the stored predicate has version %d, and this program reads only version %d", version, formatVersion)
	}
	d := &decoder{rest: data[len(magic)+1 : end]}
	d.flags(&d.lake)
	p := &Predicate{lake: d.lake}
	for range d.count() {
		p.notes = append(p.notes, d.text())
	}
	if p.root = d.node(0); d.damaged || len(d.rest) > 0 {
		return nil, errDamaged
	}
	return p, nil
}

// decoder gives zeros after its first failure.
type decoder struct {
	rest    []byte
	lake    bool
	damaged bool
}

func (d *decoder) require(ok bool) bool {
	if !ok {
		d.rest, d.damaged = nil, true
	}
	return !d.damaged
}

func (d *decoder) uint() uint64 {
	n, size := binary.Uvarint(d.rest)
	if !d.require(size > 0) {
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) between(least, greatest int) int {
	if n := d.uint(); d.require(n >= uint64(least) && n <= uint64(greatest)) {
		return int(n)
	}
	return 0
}

// count reads a number of things that each take a byte or more.
func (d *decoder) count() int { return d.between(0, max(len(d.rest)-1, 0)) }

func (d *decoder) bytes(size int) []byte {
	if !d.require(size <= len(d.rest)) {
		return nil
	}
	taken := d.rest[:size]
	d.rest = d.rest[size:]
	return taken
}

func (d *decoder) text() string { return string(d.bytes(d.count())) }

func (d *decoder) flags(flags ...*bool) {
	bits := d.between(0, 1<<len(flags)-1)
	for i, flag := range flags {
		*flag = bits>>i&1 == 1
	}
}

func (d *decoder) node(depth int) *node {
	n := &node{op: op(d.between(int(opAnd), int(opJSONMatch)))}
	if n.op > opKeys {
		d.leaf(n)
		return n
	}
	count := d.count()
	for d.require(count > 1 && depth < maxTreeDepth) && len(n.children) < count {
		n.children = append(n.children, d.node(depth+1))
	}
	if n.op != opKeys || d.damaged {
		return n
	}
	n.set = d.set(order{typ: Bytes}, placeSize*count)
	for field, child := range n.children {
		d.require(child.op == opIn && !child.negated && len(child.steps) == 0)
		for key := 0; !d.damaged && key < n.set.len(); key++ {
			d.require(n.place(key, field) < child.set.len())
		}
	}
	return n
}

func (d *decoder) leaf(n *node) {
	n.subject = d.subject()
	if d.flags(&n.negated, &n.interval.lowOpen, &n.interval.highOpen); d.damaged {
		return
	}
	var err error
	switch t := n.result().Type; {
	case n.op == opIn && (t.isInteger() || t.isFloat()):
		n.set = d.set(order{t, d.lake}, numberKeySize)
	case n.op == opIn:
		n.set = d.set(order{t, d.lake}, 0)
	case n.op == opRange:
		n.interval.low, n.interval.high = d.value(), d.value()
		d.require(n.interval.low != nil || n.interval.high != nil)
	case n.op == opPattern:
		n.pattern, err = newPattern(patternKind(d.between(int(patternLike), int(patternRegexpFold))), d.text())
	case n.op == opJSONMatch:
		n.filter, err = parseJSONFilter(d.text())
	}
	d.require(err == nil)
}

// set reads keys that all have the given size, or any size if that is 0.
func (d *decoder) set(o order, keySize int) *set {
	keys, total := list{ends: make([]uint32, d.count())}, 0
	for i := range keys.ends {
		size := d.count()
		total += size
		d.require((keySize == 0 || size == keySize) && total <= math.MaxInt32)
		keys.ends[i] = uint32(total)
	}
	if keys.blob = d.bytes(total); d.damaged {
		return nil
	}
	s, _ := newSet(o, &keys)
	return s
}

func (d *decoder) subject() subject {
	c := Column{Name: d.text(), Type: Type(d.between(int(Int), int(UUID)))}
	d.flags(&c.MultiValue, &c.FSTIndex, &c.JSONIndex, &c.Time.Local)
	c.Time.Unit, c.Time.Pattern, c.Time.Zone = time.Duration(d.uint()), d.text(), d.text()
	s := subject{column: c}
	for range d.between(0, MaxDepth) {
		next := step{function: function(d.between(int(fnLower), int(fnExtract)))}
		if next.function == fnExtract {
			var err error
			if next.extract, err = newExtraction(d.text(), Type(d.between(int(Int), int(String)))); d.require(err == nil) {
				next.extract.fallback = d.value()
			}
		}
		s.steps = append(s.steps, next)
	}
	return s
}

func (d *decoder) value() *Value {
	var present bool
	if d.flags(&present); !present {
		return nil
	}
	return &Value{Int: int64(d.uint()), Float: math.Float64frombits(d.uint()), Bytes: bytes.Clone(d.bytes(d.count()))}
}
