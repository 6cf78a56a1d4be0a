package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sluice.dev/sluice/internal/cli/render"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/manifest"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/settings"
	"sluice.dev/sluice/internal/whatif"
)

// Inputs say which cluster a command answers about.
type Inputs struct {
	// Files are laid over the live cluster, or with Offline are all there is.
	Files   []string
	Offline bool
	// Namespace is for the objects in Files that name none. Empty is the context's.
	Namespace string
	// At is zero for now.
	At time.Time
}

// subject is what Inputs come to.
type subject struct {
	*engine.Scene
	// files is nil if there are none, and change if they only show a cluster as it is.
	files  *manifest.Summary
	change *whatif.Change
}

// scene says aside what was made of the files.
func (e Env) scene(ctx context.Context, in Inputs) (*engine.Scene, error) {
	s, err := e.subject(ctx, in)
	if err != nil {
		return nil, err
	}
	return s.Scene, render.Files(e.Err, s.files)
}

func (e Env) subject(ctx context.Context, in Inputs) (*subject, error) {
	if len(in.Files) == 0 {
		return e.liveSubject(ctx, in)
	}
	namespace, err := e.Namespace(in.Namespace)
	// Offline there need be no kubeconfig.
	if err != nil && (!in.Offline || e.Cluster != Cluster{}) {
		return nil, err
	}
	files, err := manifest.Read(in.Files, e.In, namespace)
	if err != nil {
		return nil, err
	}
	s := &subject{files: &files.Summary}
	if in.Offline {
		err = s.readOffline(files, in.At)
	} else {
		err = e.layOverLive(ctx, s, files, in.At)
	}
	if err != nil {
		return nil, err
	}
	s.completeSummary()
	return s, nil
}

func (e Env) liveSubject(ctx context.Context, in Inputs) (*subject, error) {
	if in.Offline {
		return nil, errors.New("--offline needs at least one -f")
	}
	config, err := e.EngineConfig()
	if err != nil {
		return nil, err
	}
	scene, err := e.liveScene(ctx, config, nil, in.At)
	return &subject{Scene: scene}, err
}

func (s *subject) readOffline(files *manifest.Files, at time.Time) error {
	timings, err := settings.Engine()
	if err != nil {
		return err
	}
	if !files.HasChanges() {
		s.Scene, err = engine.Offline(files.All(), at, timings)
		return err
	}
	s.change, err = whatif.NewChange(files.Changes(whatif.Kinds...), files.Existing(whatif.Kinds...))
	if err != nil {
		return err
	}
	s.Scene, err = engine.OfflineScene(files.Existing(), s.change.Overlay(files.Changes()), at, timings)
	return err
}

func (e Env) layOverLive(ctx context.Context, s *subject, files *manifest.Files, at time.Time) error {
	config, err := e.EngineConfig()
	if err != nil {
		return err
	}
	existing, err := s.listExisting(ctx, config.Client)
	if err != nil {
		return err
	}
	s.change, err = whatif.NewChange(files.All(whatif.Kinds...), slices.Values(existing))
	if err != nil {
		return err
	}
	s.Scene, err = e.liveScene(ctx, config, s.change.Overlay(files.All()), at)
	if err == nil && s.Uninstalled && onlyPools(files.All()) {
		s.change = nil
	}
	return err
}

// listExisting reads whole the objects that manifests are compared with. A snapshot has too little of them.
func (s *subject) listExisting(ctx context.Context, client *kube.Client) ([]kube.Object, error) {
	lists, forbidden := make([][]kube.Object, len(whatif.Kinds)), make([]bool, len(whatif.Kinds))
	listings, ctx := errgroup.WithContext(ctx)
	for i, kind := range whatif.Kinds {
		listings.Go(func() error {
			_, err := client.ListAll(ctx, kind, func(obj kube.Object) {
				// A Deployment's ReplicaSets are many, and never in a manifest.
				if kind != kube.ReplicaSets || len(obj.GetOwnerReferences()) == 0 {
					obj.SetManagedFields(nil)
					lists[i] = append(lists[i], obj)
				}
			})
			if !kind.Absent(err) {
				return err
			}
			forbidden[i] = apierrors.IsForbidden(err)
			return nil
		})
	}
	err := listings.Wait()
	for i, kind := range whatif.Kinds {
		if forbidden[i] {
			s.files.Warnings = append(s.files.Warnings, "you may not list "+kind.Resource+", so the cluster's are not counted")
		}
	}
	return slices.Concat(lists...), err
}

// completeSummary adds what shows only beside the cluster.
func (s *subject) completeSummary() {
	if s.change != nil {
		s.files.Replaced = append(s.files.Replaced, s.change.Replaced...)
		slices.Sort(s.files.Replaced)
		s.files.Replaced = slices.Compact(s.files.Replaced)
	}
	var strays, nodes []string
	for _, pod := range s.Survey.OnUnknownNodes {
		strays, nodes = append(strays, pod.Key()), append(nodes, pod.Node)
	}
	if len(strays) > 0 {
		slices.Sort(nodes)
		s.files.Warnings = append(s.files.Warnings, fmt.Sprintf("skipped %s (%s), bound to a Node that was not found: %s",
			reason.Count(len(strays), "pod"), display.Some(strays, 3), display.Some(slices.Compact(nodes), 3)))
	}
}
