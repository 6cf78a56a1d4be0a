package cli

import (
	"context"
	"errors"
	"time"

	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/manifest"
	"sluice.dev/sluice/internal/settings"
)

// Inputs say which cluster a command answers about.
type Inputs struct {
	// Files are laid over the live cluster, or with Offline are all there is.
	Files   []string
	Offline bool
	// At is zero for now.
	At time.Time
}

func (e Env) scene(ctx context.Context, in Inputs) (*engine.Scene, error) {
	if in.Offline && len(in.Files) == 0 {
		return nil, errors.New("--offline needs at least one -f")
	}
	objects, err := manifest.Read(in.Files, e.In)
	if err != nil {
		return nil, err
	}
	if in.Offline {
		timings, err := settings.Engine()
		if err != nil {
			return nil, err
		}
		return engine.Offline(objects, in.At, timings)
	}
	config, err := e.EngineConfig()
	if err != nil {
		return nil, err
	}
	return engine.LiveScene(ctx, config, objects, in.At)
}
