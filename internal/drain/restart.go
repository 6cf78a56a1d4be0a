package drain

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/snapshot"
)

// errAnnotationDropped means that a restart was accepted, and would start no rollout.
var errAnnotationDropped = errors.New("admission drops the annotation " + api.RestartAnnotation)

// Restart is the restart of a Deployment that moves its lone replica.
type Restart struct {
	Deployment api.WorkloadRef
	// Seen is the Deployment as the plan has judged it.
	Seen *snapshot.Surging
}

// RestartOutcome is a restart that was made, or that the API server will not accept.
type RestartOutcome struct {
	Restart
	Pod *snapshot.Pod
	// Refusal is nil if it was made.
	Refusal error
	// Version is then that of the Deployment.
	Version kube.Version
}

// restart returns nil if it has done nothing: a later pass looks again.
func (d Drainer) restart(ctx context.Context, r Restart, pod *snapshot.Pod, removal *api.NodeRemoval) (*RestartOutcome, error) {
	// A rollout passes by PodDisruptionBudgets and eviction webhooks, which may have closed since the drain's dry run.
	if !removal.Forced {
		if err := d.Client.DryRunEviction(ctx, pod.Namespace, pod.Name, pod.UID); err != nil {
			return nil, evictionError(pod, err)
		}
	}
	drain := removal.DrainID
	var made *RestartOutcome
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live := &appsv1.Deployment{}
		if err := d.Client.Get(ctx, kube.Deployments, r.Deployment.Namespace, r.Deployment.Name, live); err != nil {
			return err
		}
		if now := snapshot.DeploymentOf(live).Surging; now == nil || *now != *r.Seen || now.RestartedFor == drain {
			return nil
		}
		stored := &appsv1.Deployment{}
		err := d.Client.Patch(ctx, kube.Deployments, live.Namespace, live.Name, restartPatch(drain, live.ResourceVersion), stored)
		if err != nil {
			return err
		}
		made = &RestartOutcome{Restart: r, Pod: pod, Version: kube.ParseVersion(stored.ResourceVersion)}
		return checkRestarted(stored, drain)
	})
	if err != nil {
		return restartFailure(r, pod, err)
	}
	return made, nil
}

// dryRunRestart returns nil if the API server would accept a restart. It so finds a missing permission too.
func (d Drainer) dryRunRestart(ctx context.Context, r Restart, pod *snapshot.Pod, drain string) (*RestartOutcome, error) {
	result := &appsv1.Deployment{}
	err := d.Client.DryRunPatch(ctx, kube.Deployments, r.Deployment.Namespace, r.Deployment.Name, restartPatch(drain, ""), result)
	if err == nil {
		err = checkRestarted(result, drain)
	}
	return restartFailure(r, pod, err)
}

// restartPatch has no precondition if version is empty.
func restartPatch(drain, version string) []byte {
	return fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"spec":{"template":{"metadata":{"annotations":{%q:%q}}}}}`,
		version, api.RestartAnnotation, drain)
}

func checkRestarted(result *appsv1.Deployment, drain string) error {
	if result.Spec.Template.Annotations[api.RestartAnnotation] != drain {
		return errAnnotationDropped
	}
	return nil
}

// restartFailure tells a refusal, which asking again will not change, from any other error.
func restartFailure(r Restart, pod *snapshot.Pod, err error) (*RestartOutcome, error) {
	switch {
	case err == nil, apierrors.IsNotFound(err):
		return nil, nil
	case isRefusal(err), errors.Is(err, errAnnotationDropped):
		return &RestartOutcome{Restart: r, Pod: pod, Refusal: err}, nil
	}
	return nil, fmt.Errorf("restart Deployment %s/%s: %w", r.Deployment.Namespace, r.Deployment.Name, err)
}
