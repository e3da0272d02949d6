// Package fault holds the two classes of error that reading a segment can give. No message holds a row's value.
package fault

import (
	"errors"
	"fmt"
)

var (
	// ErrCorrupt means that the bytes break the format's own rules.
	ErrCorrupt = errors.New("corrupt")
	// ErrUnsupported means that the bytes may be sound, but use a version, type or size that is not handled.
	ErrUnsupported = errors.New("unsupported")
)

// Corrupt makes an ErrCorrupt, formatting the cause as fmt.Errorf does.
func Corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrCorrupt, fmt.Errorf(format, args...))
}

// Unsupported makes an ErrUnsupported, formatting the cause as fmt.Errorf does.
func Unsupported(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrUnsupported, fmt.Errorf(format, args...))
}
