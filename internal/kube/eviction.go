package kube

import (
	"context"
	"encoding/json"
	"net/http"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
)

// Evict asks the Eviction API, once, to end exactly the pod with this UID.
func (c *Client) Evict(ctx context.Context, namespace, name string, uid types.UID) error {
	return c.eviction(namespace, name, uid).Do(ctx).Error()
}

// DryRunEviction returns what Evict would, and ends no pod. The option goes into the
// query: admission does not see one in the body, and a webhook would really act.
func (c *Client) DryRunEviction(ctx context.Context, namespace, name string, uid types.UID) error {
	return c.eviction(namespace, name, uid).Param("dryRun", metav1.DryRunAll).Do(ctx).Error()
}

// eviction encodes the body itself, because an Eviction belongs to another API group than the pod it is posted to.
func (c *Client) eviction(namespace, name string, uid types.UID) *rest.Request {
	body, err := json.Marshal(policyv1.Eviction{
		TypeMeta:      metav1.TypeMeta{APIVersion: policyv1.SchemeGroupVersion.String(), Kind: "Eviction"},
		ObjectMeta:    metav1.ObjectMeta{Namespace: namespace, Name: name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &uid}},
	})
	utilruntime.Must(err)
	return c.request(http.MethodPost, Pods, namespace).Name(name).SubResource("eviction").
		MaxRetries(0). // a PDB's refusal comes with Retry-After, and a pass never waits
		SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body)
}
