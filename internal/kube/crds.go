package kube

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
)

// ApplyCRDs is the command that installs or upgrades the CRDs.
const ApplyCRDs = "helm show crds deploy/chart | kubectl apply --server-side --force-conflicts -f -"

// ErrOldCRD means that a CRD lacks fields that this binary stores.
var ErrOldCRD = errors.New("the CRD is older than this binary: run " + ApplyCRDs)

// discoveryTimeout is short, since the next request will say what is wrong with a cluster that does not answer.
const discoveryTimeout = 10 * time.Second

// LacksCRDs reports whether the cluster says that it serves none of Sluice's kinds. Any user may ask that.
func LacksCRDs(ctx context.Context, c *Client) bool {
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	_, err := Document[metav1.APIResourceList](ctx, c, "/apis/"+api.GroupVersion.String())
	return apierrors.IsNotFound(err)
}

// explainDropped names the fix for a write that strict validation refused.
// The API server gives that refusal no reason or cause of its own, only words.
func explainDropped(kind *Kind, err error) error {
	unknownField := apierrors.IsBadRequest(err) && strings.Contains(err.Error(), "strict decoding error")
	if unknownField && kind.GroupVersion == api.GroupVersion {
		return fmt.Errorf("%w: %w", err, ErrOldCRD)
	}
	return err
}

// CheckLedgerCRD returns ErrOldCRD if the Ledger's CRD would refuse this binary's writes.
// It goes by the published OpenAPI document, which needs no permission to read CRDs.
func CheckLedgerCRD(ctx context.Context, c *Client) error {
	type schema struct{ Properties map[string]schema }
	type document struct {
		Components struct{ Schemas map[string]schema }
	}
	served, err := Document[document](ctx, c, "/openapi/v3/apis/"+api.GroupVersion.String())
	if err != nil {
		return fmt.Errorf("read the schema of the Ledger: %w", err)
	}
	ledger, published := served.Components.Schemas["dev.sluice."+api.GroupVersion.Version+"."+Ledgers.Name]
	_, current := ledger.Properties["spec"].Properties["intact"]
	if published && !current {
		return fmt.Errorf("the Ledger cannot be stored: %w", ErrOldCRD)
	}
	return nil
}
