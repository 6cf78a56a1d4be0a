package kube

import (
	"context"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyAStreamIsReadInBatchesAndAHurryEndsTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := &Client{pace: newPace()}
		ours, theirs := net.Pipe()
		defer theirs.Close()
		conn, err := client.pace.over(func(context.Context, string, string) (net.Conn, error) { return ours, nil })(t.Context(), "", "")
		if err != nil {
			t.Fatal(err)
		}
		deliver := func(size int) time.Duration {
			began := time.Now()
			go func() { _, _ = theirs.Write(make([]byte, size)) }()
			if _, err := io.ReadFull(conn, make([]byte, size)); err != nil {
				t.Fatal(err)
			}
			return time.Since(began)
		}
		want := func(what string, got, want time.Duration) {
			if got != want {
				t.Errorf("%s waited %s, want %s", what, got, want)
			}
		}
		for range paceBurst + 1 {
			want("one of the first changes", deliver(100), 0)
		}
		want("a change in a stream", deliver(100), time.Second/paceRate)
		want("a backlog", deliver(10*paceBuffer+1), time.Second/paceRate)
		const window = 64240
		want("a backlog behind a small window", deliver(window)+deliver(window)+deliver(100), time.Second/paceRate)

		time.AfterFunc(time.Millisecond, client.Hurry)
		want("a change that a pass needs", deliver(100), time.Millisecond)
		want("the next", deliver(100), 0)

		time.Sleep(time.Minute)
		want("a change after a quiet time", deliver(100)+deliver(100), 0)
	})
}
