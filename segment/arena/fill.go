package arena

import (
	"io"
	"sync"
)

const fillStep = 8 << 20

// Fill reads a buffer full. Meanwhile an idle core has the system clear the pages just ahead, and no further, since the
// reader may hold far less than the buffer was sized for.
func Fill(buffer []byte, r io.Reader) (err error) {
	for len(buffer) > 0 && err == nil {
		now := buffer[:min(len(buffer), fillStep)]
		var ahead sync.WaitGroup
		if buffer = buffer[len(now):]; len(buffer) > 0 {
			ahead.Go(func() { preparePages(buffer[:min(len(buffer), fillStep)]) })
		}
		_, err = io.ReadFull(r, now)
		ahead.Wait()
	}
	return err
}

// preparePages writes to each page of a buffer whose contents are not defined yet.
func preparePages(buffer []byte) {
	const smallestPage = 4 << 10
	for at := 0; at < len(buffer); at += smallestPage {
		buffer[at] = 0
	}
}
