// Package kube is a small client for the kinds that Sluice reads and writes. It
// stands on client-go's REST layer and leaves out the generated clientset, whose
// hundreds of types would slow a cold start.
//
// Four things are our own rather than client-go's. The figures are medians against
// kube-apiserver 1.34 on two busy cores, so trust their ratios only.
//
//   - [Client.Follow] lists and watches, because the reflector retries a refused
//     connection in silence, and a stale cache would look healthy.
//   - The first listing of pods and of Nodes is decoded as it arrives. For 10,000 pods that
//     holds 4 MiB and takes 1.1 s. Decoding the reply whole holds 39 MiB, which grows with the
//     cluster, and takes 0.9 s. Listing in pages takes 2.2 s (BenchmarkFirstListing).
//   - The first requests wait for one connection. 22 listings then take 81 ms,
//     against 192 ms with a TLS handshake each (BenchmarkFirstRequests).
//   - A stream of changes to pods is read in batches, which halves its CPU: see pace.go.
package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/internal/api"
)

var codecs = serializer.NewCodecFactory(Scheme)

// Client reaches one API server. It is safe for concurrent use.
type Client struct {
	groups map[schema.GroupVersion]*rest.RESTClient
	// podWatch keeps the pace.
	podWatch *rest.RESTClient
	pace     *pace
}

// NewClient returns a client without a rate limit of its own: a pass makes few
// requests, and the API server's fairness rules govern the rest.
func NewClient(config *rest.Config) (*Client, error) {
	base := rest.CopyConfig(config)
	base.QPS = -1
	base.NegotiatedSerializer = codecs.WithoutConversion()
	if base.UserAgent == "" {
		base.UserAgent = api.FieldManager
	}
	c := &Client{groups: map[schema.GroupVersion]*rest.RESTClient{}, pace: newPace()}
	var err error
	c.podWatch, err = c.pacedClient(*base)
	if err != nil {
		return nil, fmt.Errorf("configure the Kubernetes client: %w", err)
	}
	base.Wrap(newFirstDial)
	shared, err := rest.HTTPClientFor(base)
	if err != nil {
		return nil, fmt.Errorf("configure the Kubernetes client: %w", err)
	}
	for _, kind := range kindsByType {
		if c.groups[kind.GroupVersion] != nil {
			continue
		}
		group, err := groupClient(*base, kind, shared)
		if err != nil {
			return nil, fmt.Errorf("configure the client for %s: %w", kind.GroupVersion, err)
		}
		c.groups[kind.GroupVersion] = group
	}
	return c, nil
}

func (c *Client) pacedClient(config rest.Config) (*rest.RESTClient, error) {
	config.Dial = c.pace.over(config.Dial)
	own, err := rest.HTTPClientFor(&config)
	if err != nil {
		return nil, err
	}
	return groupClient(config, Pods, own)
}

func groupClient(config rest.Config, kind *Kind, shared *http.Client) (*rest.RESTClient, error) {
	gv := kind.GroupVersion
	config.GroupVersion = &gv
	config.APIPath = "/apis"
	if gv.Group == "" {
		config.APIPath = "/api"
	}
	config.ContentType = runtime.ContentTypeJSON
	if gv == api.GroupVersion {
		config.NegotiatedSerializer = ownCodecs{config.NegotiatedSerializer}
	} else if !kind.partial {
		config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	}
	return rest.RESTClientForConfigAndClient(&config, shared)
}

func (c *Client) request(verb string, kind *Kind, namespace string) *rest.Request {
	return c.groups[kind.GroupVersion].Verb(verb).
		NamespaceIfScoped(namespace, kind.Namespaced && namespace != "").
		Resource(kind.Resource)
}

// write refuses a field that the server would drop, as it does when the CRD is
// older than this binary.
func (c *Client) write(verb string, kind *Kind, obj Object) *rest.Request {
	return c.request(verb, kind, obj.GetNamespace()).Param("fieldValidation", "Strict").Body(obj)
}

// Get reads one object from the API server, never from a cache.
func (c *Client) Get(ctx context.Context, kind *Kind, namespace, name string, into Object) error {
	return c.request(http.MethodGet, kind, namespace).Name(name).Do(ctx).Into(into)
}

// Metadata is Get without the spec and status, which can be large and hold secrets.
func (c *Client) Metadata(ctx context.Context, kind *Kind, namespace, name string) (*metav1.PartialObjectMetadata, error) {
	result := c.request(http.MethodGet, kind, namespace).Name(name).
		SetHeader("Accept", runtime.ContentTypeJSON+";as=PartialObjectMetadata;g=meta.k8s.io;v=v1").Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	body, _ := result.Raw() // its error is the one above, undecoded
	into := &metav1.PartialObjectMetadata{}
	return into, json.Unmarshal(body, into)
}

// Document decodes the JSON at a path that is no resource, such as /version.
func Document[T any](ctx context.Context, c *Client, path string) (into T, err error) {
	result := c.groups[api.GroupVersion].Get().AbsPath(path).SetHeader("Accept", runtime.ContentTypeJSON+", */*").Do(ctx)
	if err := result.Error(); err != nil {
		return into, err
	}
	body, _ := result.Raw() // its error is the one above, undecoded
	err = json.Unmarshal(body, &into)
	return into, err
}

// All returns every object of a kind. T must be the kind's type.
func All[T Object](ctx context.Context, c *Client, kind *Kind) (all []T, err error) {
	_, err = c.ListAll(ctx, kind, func(obj Object) { all = append(all, obj.(T)) })
	return all, err
}

// List reads one page of a kind from all namespaces.
func (c *Client) List(ctx context.Context, kind *Kind, opts metav1.ListOptions, into runtime.Object) error {
	return c.collection(kind, opts).Do(ctx).Into(into)
}

// Watch follows a kind in all namespaces.
func (c *Client) Watch(ctx context.Context, kind *Kind, opts metav1.ListOptions) (watch.Interface, error) {
	opts.Watch = true
	if kind == Pods {
		return withOptions(c.podWatch.Get().Resource(kind.Resource), opts).Watch(ctx)
	}
	return c.collection(kind, opts).Watch(ctx)
}

func (c *Client) collection(kind *Kind, opts metav1.ListOptions) *rest.Request {
	return withOptions(c.request(http.MethodGet, kind, ""), opts)
}

func withOptions(request *rest.Request, opts metav1.ListOptions) *rest.Request {
	return request.SpecificallyVersionedParams(&opts, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

// Create stores obj and returns the server's copy in into.
func (c *Client) Create(ctx context.Context, kind *Kind, obj, into Object) error {
	err := c.write(http.MethodPost, kind, obj).Do(ctx).Into(into)
	return explainDropped(kind, err)
}

// Update replaces obj if its resourceVersion is still current.
func (c *Client) Update(ctx context.Context, kind *Kind, obj, into Object) error {
	err := c.write(http.MethodPut, kind, obj).Name(obj.GetName()).Do(ctx).Into(into)
	return explainDropped(kind, err)
}

// UpdateStatus replaces the status of obj if its resourceVersion is still current.
func (c *Client) UpdateStatus(ctx context.Context, kind *Kind, obj, into Object) error {
	err := c.write(http.MethodPut, kind, obj).Name(obj.GetName()).SubResource("status").Do(ctx).Into(into)
	return explainDropped(kind, err)
}

// Patch applies a JSON merge patch, which leaves fields unknown to this binary alone.
func (c *Client) Patch(ctx context.Context, kind *Kind, namespace, name string, patch []byte, into Object) error {
	return c.patch(kind, namespace, name, patch).Do(ctx).Into(into)
}

// PatchStatus merges a status into obj, if its resourceVersion is still current. It returns the new one.
func PatchStatus[S any](ctx context.Context, c *Client, obj Object, status S) (Version, error) {
	type precondition struct {
		ResourceVersion string `json:"resourceVersion"`
	}
	patch, err := json.Marshal(struct {
		Metadata precondition `json:"metadata"`
		Status   S            `json:"status"`
	}{precondition{obj.GetResourceVersion()}, status})
	if err != nil {
		return 0, err
	}
	kind := KindOf(obj)
	stored := kind.New()
	err = c.patch(kind, obj.GetNamespace(), obj.GetName(), patch).SubResource("status").Do(ctx).Into(stored)
	return ParseVersion(stored.GetResourceVersion()), err
}

// DryRunPatch returns what Patch would, and stores nothing.
func (c *Client) DryRunPatch(ctx context.Context, kind *Kind, namespace, name string, patch []byte, into Object) error {
	return c.patch(kind, namespace, name, patch).Param("dryRun", metav1.DryRunAll).Do(ctx).Into(into)
}

func (c *Client) patch(kind *Kind, namespace, name string, patch []byte) *rest.Request {
	return c.request(http.MethodPatch, kind, namespace).Name(name).Param("fieldManager", api.FieldManager).
		SetHeader("Content-Type", string(types.MergePatchType)).Body(patch)
}

// Delete removes exactly the object with this UID. A later one of its name gives a conflict.
// With [metav1.DryRunAll] it only asks whether it could.
func (c *Client) Delete(ctx context.Context, kind *Kind, namespace, name string, uid types.UID, dryRun ...string) error {
	body, err := json.Marshal(metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &uid}, DryRun: dryRun})
	if err != nil {
		return err
	}
	return c.request(http.MethodDelete, kind, namespace).Name(name).
		SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body).Do(ctx).Error()
}
