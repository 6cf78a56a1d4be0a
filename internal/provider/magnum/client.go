package magnum

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/cloudhttp"
)

const (
	headerRequestID = "X-Openstack-Request-Id"
	// renewEarly is how long before its expiry a token is replaced.
	renewEarly = time.Minute
	// maxPages ends a list that a faulty server would never end.
	maxPages = 200
)

// service is an API of the catalog.
type service struct {
	types        []string
	microversion string
	// root is what the catalog's URL must end in, if it may lack it.
	root string
}

var (
	serviceMagnum = service{
		types:        []string{"container-infra", "container-infrastructure-management", "container-infrastructure"},
		microversion: "latest",
		root:         "v1/",
	}
	serviceNova = service{types: []string{"compute"}}
	// serviceNovaLatest lists flavors with their extra specs. An older Nova would refuse microversion 2.61 by number.
	serviceNovaLatest = service{types: serviceNova.types, microversion: "latest"}
)

// session is the outcome of one authentication.
type session struct {
	token   string
	catalog []tokens.CatalogEntry
}

// client makes calls with a token. gophercloud's own renewal is off: it would
// share one caller's context with the others, and look up endpoints under none.
type client struct {
	cfg       Config
	transport *transport
	secrets   cloudhttp.Redactor
	session   cloudhttp.Cache[session]
}

func newClient(cfg Config) *client {
	c := &client{cfg: cfg, secrets: cloudhttp.Redactor{cfg.Credentials.Password, cfg.Credentials.CredentialSecret}}
	c.transport = newTransport(cfg, c.secrets)
	c.session = cloudhttp.Cache[session]{Clock: cfg.Clock, Load: c.authenticate}
	return c
}

func (c *client) authenticate(ctx context.Context) (session, time.Duration, error) {
	base, err := openstack.NewClient(c.cfg.Credentials.AuthURL)
	if err != nil {
		return session{}, 0, err
	}
	base.HTTPClient.Transport = c.transport
	keystone, err := openstack.NewIdentityV3(base, gophercloud.EndpointOpts{})
	if err != nil {
		return session{}, 0, err
	}
	result := tokens.Create(ctx, keystone, c.cfg.Credentials.options())
	token, err := result.ExtractToken()
	if err != nil {
		return session{}, 0, err
	}
	catalog, err := result.ExtractServiceCatalog()
	if err != nil {
		return session{}, 0, err
	}
	if token.ID == "" {
		return session{}, 0, errors.New("the reply holds no token")
	}
	// With a clock that is far off, a 401 has to tell when the token has expired.
	life := max(token.ExpiresAt.Sub(c.cfg.Clock.Now())-renewEarly, renewEarly)
	return session{token: token.ID, catalog: catalog.Entries}, life, nil
}

// endpoint refuses to guess between regions: each has clusters of its own.
func (c *client) endpoint(s session, svc service) (string, error) {
	l := c.cfg.Credentials
	face := cmp.Or(l.Interface, "public")
	var urls []string
	for _, entry := range s.catalog {
		for _, e := range entry.Endpoints {
			if slices.Contains(svc.types, entry.Type) && e.Interface == face &&
				(l.Region == "" || l.Region == e.Region || l.Region == e.RegionID) {
				urls = append(urls, gophercloud.NormalizeURL(e.URL))
			}
		}
	}
	urls = slices.Compact(urls)
	switch {
	case len(urls) == 0:
		return "", fmt.Errorf("the token's catalog has no %s endpoint of type %s: "+
			"check its region (OS_REGION_NAME), interface (OS_INTERFACE) and project or trust", face, svc.types[0])
	case len(urls) > 1 && l.Region == "":
		return "", fmt.Errorf("the token's catalog has %d endpoints of type %s: name a region (OS_REGION_NAME)",
			len(urls), svc.types[0])
	case !strings.HasSuffix(urls[0], "/"+svc.root):
		return urls[0] + svc.root, nil
	}
	return urls[0], nil
}

// call runs one request, and once more with a new token if it got a 401. That
// is the only repeat, and is safe for a write: Keystone's filter stands before the API.
func (c *client) call(ctx context.Context, svc service, request func(*gophercloud.ServiceClient) error) error {
	for first := true; ; first = false {
		s, err := c.session.Get(ctx)
		if err != nil {
			return &provider.NotSentError{Err: &authError{c.secrets.Wrap(err)}}
		}
		endpoint, err := c.endpoint(s.Value, svc)
		if err != nil {
			c.session.Drop(s) // a later catalog may have it
			return &provider.NotSentError{Err: err}
		}
		base := &gophercloud.ProviderClient{TokenID: s.Value.token, HTTPClient: http.Client{Transport: c.transport}}
		base.UserAgent.Prepend("sluice")
		err = request(&gophercloud.ServiceClient{
			ProviderClient: base, Endpoint: endpoint, Type: svc.types[0], Microversion: svc.microversion,
		})
		if err == nil {
			return nil
		}
		if statusOf(err) == http.StatusUnauthorized {
			c.session.Drop(s)
			if first {
				continue
			}
		}
		return append(cloudhttp.Redactor{s.Value.token}, c.secrets...).Wrap(err)
	}
}

// get decodes one reply. The path must be escaped.
func get[T any](ctx context.Context, c *client, svc service, path string) (body T, header http.Header, err error) {
	err = c.call(ctx, svc, func(sc *gophercloud.ServiceClient) error {
		resp, err := sc.Get(ctx, sc.ServiceURL(path), &body, nil) //nolint:bodyclose // gophercloud has closed it
		_, header, err = gophercloud.ParseResponse(resp, err)
		return err
	})
	return body, header, err
}

// page is one reply to a list.
type page[T any] interface {
	// Items returns nil if the reply lacks the list, and a marker if more may follow.
	Items() (items []T, marker string)
}

// list pages by marker. The links in a reply are not followed: behind a proxy they
// often name another host, which would be sent the token.
func list[T any, P page[T]](ctx context.Context, c *client, svc service, path string, query url.Values) ([]T, error) {
	var all []T
	for range maxPages {
		reply, _, err := get[P](ctx, c, svc, strings.TrimSuffix(path+"?"+query.Encode(), "?"))
		if err != nil {
			return nil, err
		}
		items, marker := reply.Items()
		if items == nil {
			return nil, errors.New("the reply lacks the list")
		}
		all = append(all, items...)
		if marker == "" {
			return all, nil
		}
		query.Set("marker", marker)
	}
	return nil, fmt.Errorf("the list has more than %d pages", maxPages)
}

// links are Nova's, which it gives only if another page may follow.
type links []struct {
	Rel string `json:"rel"`
}

func (l links) hasNext() bool {
	for _, link := range l {
		if link.Rel == "next" {
			return true
		}
	}
	return false
}
