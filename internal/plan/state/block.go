package state

import (
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// Block says why something cannot happen now. To make one changes nothing, and its
// message is worded only if someone asks. A nil Block means that nothing is in the way.
type Block struct {
	Code events.Code
	// Object is what an operator should look at. It may be empty.
	Object string
	// Until is when it may end by itself, or zero.
	Until time.Time
	// Warning is set if it will not end without a person.
	Warning *Block

	message func() string
	// waiver says how an operator overrules it, or is empty.
	waiver string
}

// Blockf returns a Block.
func Blockf(code events.Code, object, format string, args ...any) *Block {
	return &Block{Code: code, Object: object, message: func() string { return reason.For(code, object, format, args...).Message }}
}

// BlockFor returns a Block for a stored reason, or nil for nil.
func BlockFor(object string, r *api.Reason) *Block {
	if r == nil {
		return nil
	}
	return Blockf(r.Code, object, "%s", r.Message)
}

// BlockOf returns a Block for a plan's reason, or nil for nil.
func BlockOf(r *events.Reason) *Block {
	if r == nil {
		return nil
	}
	return Blockf(r.Code, r.Object, "%s", r.Message)
}

// WaivedBy returns a copy whose message ends with how an operator overrules it. An empty text takes that off.
func (b *Block) WaivedBy(waiver string) *Block {
	waivable := *b
	waivable.waiver = waiver
	return &waivable
}

// EndingAt sets Until, and returns the Block.
func (b *Block) EndingAt(t time.Time) *Block {
	b.Until = t
	return b
}

// Reason words the Block.
func (b *Block) Reason() events.Reason {
	message := b.message()
	if b.waiver != "" {
		message = display.Message(message + "; " + b.waiver)
	}
	return events.Reason{Code: b.Code, Object: b.Object, Message: message}
}

// Heed makes the plan act on a Block, and returns it: a pass is asked for when it
// may end, and its warning is given. The Block may be nil.
func (c *Cluster) Heed(b *Block) *Block {
	if b == nil {
		return nil
	}
	c.WakeAt(b.Until)
	if b.Warning != nil {
		c.Warn(b.Warning.Reason())
	}
	return b
}

// Unsupported returns the Block of a pod whose place Sluice cannot foresee, or nil for any other.
func Unsupported(pod *snapshot.Pod) *Block {
	if pod.Shape.Unsupported == "" {
		return nil
	}
	return Blockf(events.CodeUnsupported, reason.Pod(pod), "Sluice does not model %s", pod.Shape.Unsupported)
}
