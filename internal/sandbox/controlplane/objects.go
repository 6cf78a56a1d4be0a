package controlplane

import (
	"context"
	"crypto/rand"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

const serviceAccountPrefix = "system:serviceaccount:"

// ServiceAccountUser returns the user name of a ServiceAccount.
func ServiceAccountUser(namespace, name string) string {
	return serviceAccountPrefix + namespace + ":" + name
}

// resourceOf goes by the usual plural, and takes an object without a namespace for cluster-scoped.
func (p *Plane) resourceOf(o *unstructured.Unstructured) (dynamic.ResourceInterface, error) {
	client, err := dynamic.NewForConfig(p.Config())
	if err != nil {
		return nil, err
	}
	resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
	return client.Resource(resource).Namespace(o.GetNamespace()), nil
}

// Apply stores objects as the administrator.
func (p *Plane) Apply(ctx context.Context, objects ...*unstructured.Unstructured) error {
	for _, o := range objects {
		resource, err := p.resourceOf(o)
		if err == nil {
			_, err = resource.Apply(ctx, o.GetName(), o, metav1.ApplyOptions{FieldManager: "sluice-sandbox", Force: true})
		}
		if err != nil {
			return fmt.Errorf("apply %s %s: %w", o.GetKind(), o.GetName(), err)
		}
	}
	return nil
}

// Validate creates an object in a dry run, refusing unknown fields. A server-side
// apply would miss some.
func (p *Plane) Validate(ctx context.Context, o *unstructured.Unstructured) error {
	resource, err := p.resourceOf(o)
	if err == nil {
		_, err = resource.Create(ctx, o, metav1.CreateOptions{
			DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict,
		})
	}
	return err
}

// Token requests a ServiceAccount's token, as a kubelet does. An empty audience is the API server's own.
func (p *Plane) Token(ctx context.Context, namespace, name, audience string) (string, error) {
	client, err := dynamic.NewForConfig(p.Config())
	if err != nil {
		return "", err
	}
	request := &unstructured.Unstructured{}
	request.SetGroupVersionKind(schema.GroupVersionKind{Group: "authentication.k8s.io", Version: "v1", Kind: "TokenRequest"})
	request.SetName(name)
	if audience != "" {
		if err := unstructured.SetNestedStringSlice(request.Object, []string{audience}, "spec", "audiences"); err != nil {
			return "", err
		}
	}
	accounts := client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "serviceaccounts"}).Namespace(namespace)
	answer, err := accounts.Create(ctx, request, metav1.CreateOptions{}, "token")
	if err != nil {
		return "", fmt.Errorf("request a token for %s/%s: %w", namespace, name, err)
	}
	token, _, err := unstructured.NestedString(answer.Object, "status", "token")
	return token, err
}

// ServiceAccount logs in with a new token of a ServiceAccount that exists.
func (p *Plane) ServiceAccount(ctx context.Context, namespace, name string) (Account, error) {
	token, err := p.Token(ctx, namespace, name, "")
	if err != nil {
		return Account{}, err
	}
	account := Account{
		Name: ServiceAccountUser(namespace, name), Kubeconfig: p.userKubeconfig(rand.Text()), Config: p.config(token),
	}
	return account, writeKubeconfig(account.Kubeconfig, account.Config)
}
