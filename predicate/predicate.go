// Package predicate turns SQL, key files and field conditions into one typed tree, and evaluates or renders it.
package predicate

// Predicate is a condition on rows, bound to a schema. It is immutable and safe to share between goroutines.
type Predicate struct{}
