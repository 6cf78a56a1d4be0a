package functions

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"sluice.dev/sluice/events"
)

func TestUnfinishedBodiesHoldLittleMemoryAndDelayNoSmallEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler := NewHandler(&spy{}, Options{})
		var taken atomic.Int64
		for range 150 {
			body, sender := io.Pipe()
			defer body.Close()
			r := binary(events.TypeTick, "")
			r.Body, r.ContentLength = body, MaxBody
			go handler.ServeHTTP(httptest.NewRecorder(), r.WithContext(t.Context()))
			go func() {
				n, _ := io.CopyN(sender, strings.NewReader(almostWhole), MaxBody) // ends with the test
				taken.Add(n)
			}()
		}
		synctest.Wait()
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, binary(events.TypeTick, ""))
		if w.Code != http.StatusAccepted {
			t.Errorf("a small event got %d", w.Code)
		}
		if whole := taken.Load() / int64(len(almostWhole)); whole != 2 {
			t.Errorf("%d large bodies are in memory, want 2", whole)
		}
	})
}

var almostWhole = strings.Repeat(" ", MaxBody-1)
