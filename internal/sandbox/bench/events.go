package bench

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// line is one connection to a replica. It writes ready-made requests, since
// net/http's client would take as much of the machine as the replica does.
type line struct {
	net.Conn
	replies *bufio.Reader
}

func dial(p *process) (*line, error) {
	conn, err := net.Dial("tcp", strings.TrimPrefix(p.url, "http://"))
	if err != nil {
		return nil, err
	}
	return &line{conn, bufio.NewReader(conn)}, nil
}

func (l *line) send(request []byte) (events.Outcome, error) {
	if _, err := l.Write(request); err != nil {
		return "", err
	}
	resp, err := http.ReadResponse(l.replies, nil)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode/100 != 2 {
		err = fmt.Errorf("an event got %s: %s", resp.Status, bytes.TrimSpace(body))
	}
	return events.Outcome(resp.Header.Get(events.OutcomeHeader)), err
}

func request(eventType, headers string, data []byte) []byte {
	return fmt.Appendf(nil,
		"POST / HTTP/1.1\r\nHost: sluice\r\nCe-Specversion: 1.0\r\nCe-Id: 1\r\nCe-Source: bench\r\nCe-Type: %s\r\n%s"+
			"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", eventType, headers, len(data), data)
}

// podUpdate is what Knative's ApiServerSource sends in Resource mode.
func podUpdate(pod corev1.Pod) ([]byte, error) {
	pod.APIVersion, pod.Kind = "v1", "Pod"
	data, err := json.Marshal(pod)
	headers := fmt.Sprintf("Ce-Apiversion: v1\r\nCe-Kind: Pod\r\nCe-Namespace: %s\r\nCe-Name: %s\r\n", pod.Namespace, pod.Name)
	return request(events.KnativeResourcePrefix+"update", headers, data), err
}

// serveAlone starts one replica with no source.
func (t *turn) serveAlone(ctx context.Context) (*process, error) {
	if err := t.open(ctx, ovhsim.Timings{}, api.ScaleDown{}); err != nil {
		return nil, err
	}
	server, err := t.startServe()
	if err != nil {
		return nil, err
	}
	return server, t.await(ctx, "the replica is ready", func() bool { return server.ready(ctx) })
}

func eventRates(ctx context.Context, t *turn) error {
	server, err := t.serveAlone(ctx)
	if err != nil {
		return err
	}
	pod, err := t.core.CoreV1().Pods(residents).Get(ctx, "resident-0", metav1.GetOptions{})
	if err != nil {
		return err
	}
	irrelevant, err := podUpdate(*pod)
	if err != nil {
		return err
	}
	// Without a version, an event always gets a pass.
	relevant := request(events.TypePodPending, "", fmt.Appendf(nil, `{"namespace":%q,"name":%q}`, pod.Namespace, pod.Name))
	for _, c := range []struct {
		measure string
		request []byte
		senders int
		want    events.Outcome
	}{
		{"probes-serial", []byte("GET /healthz HTTP/1.1\r\nHost: sluice\r\n\r\n"), 1, ""},
		{"events-serial", irrelevant, 1, events.OutcomeIrrelevant},
		{"events-concurrent", irrelevant, writers, events.OutcomeIrrelevant},
		{"passes-serial", relevant, 1, events.OutcomeNoChange},
		{"passes-concurrent", relevant, writers, events.OutcomeNoChange},
	} {
		samples := make([]float64, 3)
		for i := range samples {
			samples[i], err = flood(ctx, server, c.request, c.senders, c.want)
			if err != nil {
				return err
			}
		}
		t.record(c.measure, fmt.Sprintf("%d bytes each", len(c.request)), samples...)
	}
	return nil
}

// flood returns how many events are answered in a second.
func flood(ctx context.Context, server *process, request []byte, senders int, want events.Outcome) (float64, error) {
	var answered atomic.Int64
	g, ctx := errgroup.WithContext(ctx)
	began := time.Now()
	for range senders {
		g.Go(func() error {
			l, err := dial(server)
			if err != nil {
				return err
			}
			defer l.Close()
			for ; time.Since(began) < time.Second && ctx.Err() == nil; answered.Add(1) {
				if got, err := l.send(request); err != nil {
					return err
				} else if got != want {
					return fmt.Errorf("an event got the outcome %s, not %s", got, want)
				}
			}
			return ctx.Err()
		})
	}
	err := g.Wait()
	return float64(answered.Load()) / time.Since(began).Seconds(), err
}

// backlog creates pods one after another, and delivers the scheduler's verdict on
// each as Knative does: in order, and only when the last has been answered.
func backlog(ctx context.Context, t *turn) error {
	const pods, needed = 8000, 211 // 38 pods of 100m fit on a node
	server, err := t.serveAlone(ctx)
	if err != nil {
		return err
	}
	type verdict struct {
		pod *corev1.Pod
		at  time.Time
	}
	queue := make(chan verdict, pods)
	err = t.watchPods(ctx, func(old, pod *corev1.Pod) {
		if justRefused(old, pod) {
			queue <- verdict{pod, time.Now()}
		}
	})
	if err != nil {
		return err
	}
	l, err := dial(server)
	if err != nil {
		return err
	}
	defer l.Close()

	began, waits := time.Now(), make([]float64, 0, pods)
	limited, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	g, limited := errgroup.WithContext(limited)
	g.Go(func() error {
		for range pods {
			if err := t.addPod(limited, "100m", "128Mi"); err != nil {
				return err
			}
		}
		return nil
	})
	g.Go(func() error {
		for len(waits) < pods {
			select {
			case <-limited.Done():
				return fmt.Errorf("after %d events: %w", len(waits), limited.Err())
			case v := <-queue:
				event, err := podUpdate(*v.pod)
				if err == nil {
					_, err = l.send(event)
				}
				if err != nil {
					return err
				}
				waits = append(waits, time.Since(v.at).Seconds())
			}
		}
		return nil
	})
	if err := g.Wait(); err != nil {
		return err
	}
	rate := pods / time.Since(began).Seconds()
	first := seconds.format(median(waits[:pods/10]))
	last := seconds.format(median(waits[pods-pods/10:]))
	note := fmt.Sprintf("%.0f pods a second; the median wait was %s in the first tenth and %s in the last; "+
		"%d nodes requested, of %d needed", rate, first, last, t.size()-t.layout.full, needed)
	t.record("backlog", note, slices.Max(waits))
	return nil
}
