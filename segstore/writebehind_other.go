//go:build !linux

package segstore

import (
	"io"
	"os"
)

func writeBehind(file *os.File) io.Writer { return file }
