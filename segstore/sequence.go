package segstore

import (
	"errors"
	"iter"
)

var errStopped = errors.New("the caller left the loop")

// sequence turns a function that emits objects into an iterator that ends with the function's error, if any.
func sequence(produce func(emit func(Object) error) error) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		err := produce(func(object Object) error {
			if !yield(object, nil) {
				return errStopped
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(Object{}, err)
		}
	}
}

func withoutScratch(objects iter.Seq2[Object, error]) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		for object, err := range objects {
			if !isScratch(object.Key) && !yield(object, err) {
				return
			}
		}
	}
}
