package server

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// fillingGCPercent applies while the first listings make short-lived garbage on a heap that is still small.
	fillingGCPercent = 400
	// fillingHeapLimit keeps a large cluster's start from taking five times its heap.
	// Past it, and after the start, the collector runs as usual.
	fillingHeapLimit = 16 << 20
)

// DeferGC collects less often until ready, and then gives the memory back.
// It leaves a collector alone that the operator has tuned.
func DeferGC(ctx context.Context, ready func() error) {
	if os.Getenv("GOGC") != "" {
		return
	}
	usual := debug.SetGCPercent(fillingGCPercent)
	go func() {
		ticker := time.NewTicker(100 * time.Millisecond)
		defer ticker.Stop()
		for ctx.Err() == nil && ready() != nil && liveHeap() < fillingHeapLimit {
			<-ticker.C
		}
		debug.SetGCPercent(usual)
		time.AfterFunc(2*time.Second, debug.FreeOSMemory) // not during the first pass
	}()
}

func liveHeap() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
