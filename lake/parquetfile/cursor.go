package parquetfile

import "fmt"

// cursor walks the slots of one chunk. It remembers a failure, and then stands at the end.
type cursor struct {
	reader      *chunkReader
	page        *page
	nextPage    int
	slot, value int
	err         error
}

func (f *File) openCursor(group *rowGroup, leaf *node) (*cursor, error) {
	reader, err := f.openChunk(group, leaf)
	if err != nil {
		return nil, err
	}
	return &cursor{reader: reader, page: new(page)}, nil
}

// more reports whether a slot is left. Moving to the next page ends the life of the values taken before.
func (c *cursor) more() bool {
	if c.slot < c.page.slots {
		return true
	}
	if c.err != nil || c.nextPage == len(c.reader.pages) {
		return false
	}
	next, err := c.reader.decode(&c.reader.pages[c.nextPage])
	if err != nil {
		c.page, c.slot, c.err = new(page), 0, fmt.Errorf("column %s: %w", c.reader.leaf, err)
		return false
	}
	c.page, c.slot, c.value = next, 0, 0
	c.nextPage++
	return true
}

// rep is the next slot's repetition level, or 0 at the end.
func (c *cursor) rep() int32 {
	if !c.more() || len(c.page.rep) == 0 {
		return 0
	}
	return c.page.rep[c.slot]
}

// def is the next slot's definition level, or -1 at the end.
func (c *cursor) def() int32 {
	switch {
	case !c.more():
		return -1
	case len(c.page.def) == 0:
		return c.reader.leaf.maxDef
	}
	return c.page.def[c.slot]
}

// take moves past a slot, and returns its value if it has one.
func (c *cursor) take() ([]byte, bool) {
	level := c.def()
	if level < 0 {
		if c.err == nil {
			c.err = damaged("column %s ends before its row group does", c.reader.leaf)
		}
		return nil, false
	}
	c.slot++
	if level < c.reader.leaf.maxDef {
		return nil, false
	}
	c.value++
	if c.page.indexed {
		return c.reader.dictionary.at(int(c.page.ids[c.value-1])), true
	}
	return c.page.plain.at(c.value - 1), true
}

// cursors are those of one row group. An entry is nil for a column that is not read.
type cursors []*cursor

func (all cursors) failure() error {
	for _, c := range all {
		if c != nil && c.err != nil {
			return c.err
		}
	}
	return nil
}

func (all cursors) release() {
	for _, c := range all {
		if c != nil {
			c.reader.release()
		}
	}
}
