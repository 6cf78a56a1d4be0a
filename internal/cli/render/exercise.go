package render

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"sluice.dev/sluice/internal/cli/exercise"
	"sluice.dev/sluice/internal/display"
)

// Exercise says what one would do, for the operator to agree to.
func Exercise(w io.Writer, x *exercise.Exercise, timeout time.Duration) error {
	var p page
	from := x.Record.From
	if x.Supersedes {
		p.line("The pool has changed since an unfinished exercise, so the node of that one stays.")
	}
	if x.Resumed {
		p.text(fmt.Sprintf("An exercise of pool %s began at %s. Sluice will now drain and delete the node that it added: %s.",
			x.Pool.Name, display.Time(x.Record.Since.Time), cmp.Or(x.Record.Node, "the only machine that is new since then")))
	} else {
		p.text(fmt.Sprintf("Sluice will grow pool %s from %d to %d, and then drain and delete the new node, whatever the Pool's mode.",
			x.Pool.Name, from, from+1))
	}
	switch {
	case x.Resumed:
	case x.Group.BilledMonthly:
		p.line("The pool is billed monthly, so that node costs a whole month.")
	case x.Pool.Priced():
		p.text(fmt.Sprintf("That node costs %s an hour.", display.Hourly(x.Pool.Price, x.Currency)))
	}
	p.line("Pods that land on it are evicted as in any drain, and it stays if they cannot move.")
	p.line("Meanwhile, for at most %s, no other node leaves this pool, and none leaves another to save money.", timeout)
	return p.flush(w)
}
