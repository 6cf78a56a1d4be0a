// Package undo takes changes back. Code that changes a value first notes the old one
// in a [Log], which restores them all if the surrounding [Log.Try] fails. Nothing is
// ever cloned, and outside a Try nothing is noted.
package undo

import "slices"

// Log holds what restores the changes of the tries that are open. Its zero value is ready for use.
type Log struct {
	steps []func()
	open  int
}

// Try runs change, and takes back all that it did if it returns false. Tries nest.
func (l *Log) Try(change func() bool) bool {
	start := len(l.steps)
	l.open++
	keep := change()
	l.open--
	if !keep {
		for _, step := range slices.Backward(l.steps[start:]) {
			step()
		}
	}
	if !keep || l.open == 0 {
		l.steps = l.steps[:start]
	}
	return keep
}

// Save notes the value that a variable has now. The copy is shallow, so a slice in it
// may afterwards be appended to or replaced, but not edited in place.
func Save[T any](l *Log, variable *T) {
	if l.open == 0 {
		return
	}
	old := *variable
	l.steps = append(l.steps, func() { *variable = old })
}

// Set assigns to a variable.
func Set[T any](l *Log, variable *T, value T) {
	Save(l, variable)
	*variable = value
}

// Append appends to a list.
func Append[T any](l *Log, list *[]T, items ...T) {
	Set(l, list, append(*list, items...))
}

// SaveKey notes the entry that a map has now for a key, or that it has none.
func SaveKey[K comparable, V any](l *Log, m map[K]V, key K) {
	if l.open == 0 {
		return
	}
	old, existed := m[key]
	l.steps = append(l.steps, func() {
		if existed {
			m[key] = old
		} else {
			delete(m, key)
		}
	})
}
