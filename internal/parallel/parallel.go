// Package parallel makes a bounded number of requests side by side, and waits between requests.
package parallel

import "golang.org/x/sync/errgroup"

// Each calls f for 0 to n-1, at most limit at a time.
func Each(limit, n int, f func(i int)) {
	_ = Try(limit, n, func(i int) error { // no call returns an error
		f(i)
		return nil
	})
}

// Try is Each for calls that can fail. It makes them all, and returns the first error.
func Try(limit, n int, f func(i int) error) error {
	var g errgroup.Group
	g.SetLimit(limit)
	for i := range n {
		g.Go(func() error { return f(i) })
	}
	return g.Wait()
}
