package clusterapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/cloudhttp"
)

const pageSize = "500"

// versions are those of Cluster API that are understood, best first.
var versions = [...]string{"v1beta2", "v1beta1"}

// client makes JSON requests of the management cluster, and repeats none.
type client struct {
	rest    func() (*rest.RESTClient, error)
	timeout time.Duration
	pause   cloudhttp.Pause
}

func newClient(c Config) *client {
	return &client{timeout: c.Timeout, pause: cloudhttp.Pause{Clock: c.Clock},
		rest: sync.OnceValues(func() (*rest.RESTClient, error) {
			scheme := runtime.NewScheme()
			metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
			config := rest.CopyConfig(c.Management)
			config.QPS, config.UserAgent = -1, cmp.Or(config.UserAgent, "sluice")
			config.ContentConfig = rest.ContentConfig{
				NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion(),
			}
			// v1beta1 would log its deprecation at every request.
			config.WarningHandlerWithContext = rest.NoWarnings{}
			return rest.UnversionedRESTClientFor(config)
		})}
}

// route is a path below /apis. The REST client refuses a namespace or a name
// that would lead elsewhere.
type route struct {
	groupVersion, namespace, resource, name, subresource string
}

func routeOf(version, namespace, kind, name string) route {
	return route{groupVersion: Group + "/" + version, namespace: namespace, resource: strings.ToLower(kind) + "s", name: name}
}

func (c *client) request(verb string, to route) (*rest.Request, error) {
	if err := c.pause.Check(); err != nil {
		return nil, err
	}
	client, err := c.rest()
	if err != nil {
		return nil, fmt.Errorf("configure the client of the management cluster: %w", err)
	}
	r := client.Verb(verb).AbsPath("/apis", to.groupVersion).MaxRetries(0)
	if to.resource != "" {
		r.Namespace(to.namespace).Resource(to.resource)
	}
	if to.name != "" {
		r.Name(to.name)
	}
	if to.subresource != "" {
		r.SubResource(to.subresource)
	}
	return r, nil
}

// do returns the body of the answer.
func (c *client) do(ctx context.Context, r *rest.Request) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	result := r.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, c.explain(err)
	}
	return result.Raw()
}

func (c *client) explain(err error) error {
	switch {
	case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err):
		return fmt.Errorf("%w by the management cluster: %w", provider.ErrUnauthorized, err)
	case apierrors.IsTooManyRequests(err):
		seconds, _ := apierrors.SuggestsClientDelay(err)
		return c.pause.Begin(time.Duration(seconds) * time.Second)
	}
	return err
}

// get reads from the API server's storage. Parameters come in pairs.
func get[T any](ctx context.Context, c *client, from route, params ...string) (T, error) {
	var into T
	r, err := c.request(http.MethodGet, from)
	if err != nil {
		return into, err
	}
	for i := 0; i < len(params); i += 2 {
		if params[i+1] != "" {
			r.Param(params[i], params[i+1])
		}
	}
	body, err := c.do(ctx, r)
	if err == nil {
		err = json.Unmarshal(body, &into)
	}
	return into, err
}

// list also returns the listing's resourceVersion.
func list[T any](ctx context.Context, c *client, from route, selector string) (items []T, version string, err error) {
	for next := ""; ; {
		page, err := get[struct {
			Metadata metav1.ListMeta `json:"metadata"`
			Items    []T             `json:"items"`
		}](ctx, c, from, "labelSelector", selector, "limit", pageSize, "continue", next)
		if err != nil {
			return nil, "", fmt.Errorf("list %s: %w", from.resource, err)
		}
		items = append(items, page.Items...)
		next = page.Metadata.Continue
		if next == "" {
			return items, page.Metadata.ResourceVersion, nil
		}
	}
}

// patch sends a JSON merge patch. A resourceVersion in it is a precondition.
func (c *client) patch(ctx context.Context, to route, body []byte) error {
	r, err := c.request(http.MethodPatch, to)
	if err == nil {
		_, err = c.do(ctx, r.SetHeader("Content-Type", "application/merge-patch+json").Body(body))
	}
	return err
}

// unserved tells a missing API from a missing object, which the answer would name.
func unserved(err error) bool {
	status, ok := statusOf(err)
	return ok && status.Code == http.StatusNotFound &&
		(status.Details == nil || status.Details.Name == "" || apierrors.IsUnexpectedServerError(err))
}

func statusOf(err error) (metav1.Status, bool) {
	if e, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return e.Status(), true
	}
	return metav1.Status{}, false
}
