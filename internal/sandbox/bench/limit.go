package bench

import (
	"context"
	"time"

	"sluice.dev/sluice/events"
)

// atTheLimit times whole passes of one replica on the largest cluster that Kubernetes supports.
func atTheLimit(ctx context.Context, t *turn) error {
	server, err := t.serveAlone(ctx)
	if err != nil {
		return err
	}
	line, err := dial(server)
	if err != nil {
		return err
	}
	defer line.Close()

	const uncounted = 3 // these read the cloud, and make the Ledger
	passes, memory := make([]float64, uncounted+15), make([]float64, 0, 15)
	for i := range passes {
		if err := sleep(ctx, time.Second); err != nil {
			return err
		}
		began := time.Now()
		if _, err := line.send(request(events.TypeTick, "", []byte("{}"))); err != nil {
			return err
		}
		passes[i] = time.Since(began).Seconds()
		used, err := t.usage()
		if err != nil {
			return err
		}
		memory = append(memory, used.memory)
	}
	t.record("limit-pass", "", passes[uncounted:]...)
	t.record("limit-memory", "", memory...)
	return nil
}
