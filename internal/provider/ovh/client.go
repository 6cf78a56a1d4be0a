package ovh

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	govh "github.com/ovh/go-ovh/ovh"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/cloudhttp"
)

const (
	headerQueryID    = "X-Ovh-QueryID"
	headerCursor     = "X-Pagination-Cursor"
	headerNextCursor = "X-Pagination-Cursor-Next"

	// sessionLife is how long a clock offset, or a token with no stated expiry, is used.
	sessionLife = time.Hour
	maxPages    = 1000
	maxItems    = 20000
)

// client makes authenticated calls.
type client struct {
	cfg  Config
	gate cloudhttp.Gate
	// session holds a go-ovh client that is ready to sign. Each call works on a
	// copy, because go-ovh writes to its client on every request.
	session cloudhttp.Cache[govh.Client]
}

func newClient(cfg Config) *client {
	c := &client{cfg: cfg, gate: cloudhttp.Gate{
		Network: cfg.Transport, Timeout: cfg.Timeout, MaxReplyBytes: maxReplyBytes, Pause: cloudhttp.Pause{Clock: cfg.Clock},
	}}
	c.session = cloudhttp.Cache[govh.Client]{Clock: cfg.Clock, Load: c.authenticate}
	return c
}

func (c *client) secrets(token string) cloudhttp.Redactor {
	cfg := c.cfg
	return cloudhttp.Redactor{
		cfg.ApplicationKey, cfg.ApplicationSecret, cfg.ConsumerKey, cfg.ClientID, cfg.ClientSecret, cfg.AccessToken, token,
	}
}

// clean makes a field of a reply fit for a message.
func (c *client) clean(text string) string { return c.secrets("").Clean(text) }

func (c *client) authenticate(ctx context.Context) (govh.Client, time.Duration, error) {
	// go-ovh's constructors would mix in OVH_* variables and ovh.conf files.
	api := govh.Client{
		AppKey: c.cfg.ApplicationKey, AppSecret: c.cfg.ApplicationSecret, ConsumerKey: c.cfg.ConsumerKey,
		AccessToken: c.cfg.AccessToken, UserAgent: "sluice",
	}
	if err := api.SetEndpoint(c.cfg.endpointURL()); err != nil {
		return govh.Client{}, 0, err
	}
	secrets, life := c.secrets(""), sessionLife
	api.Client = &http.Client{Transport: exchange{ctx, c, secrets}}
	switch {
	case c.cfg.ApplicationKey != "":
		offset, err := api.TimeDelta()
		if err != nil {
			return govh.Client{}, 0, fmt.Errorf("read the API's clock: %w", secrets.Wrap(err))
		}
		// go-ovh takes an empty reply for 1970.
		if time.Now().Add(-offset).Year() < 2000 {
			return govh.Client{}, 0, errors.New("read the API's clock: the reply holds no time")
		}
	case c.cfg.ClientID != "":
		grant := clientcredentials.Config{
			ClientID: c.cfg.ClientID, ClientSecret: c.cfg.ClientSecret, TokenURL: c.cfg.tokenURL(),
			Scopes: []string{"all"}, AuthStyle: oauth2.AuthStyleInParams,
		}
		token, err := grant.Token(context.WithValue(ctx, oauth2.HTTPClient, api.Client))
		if err != nil {
			return govh.Client{}, 0, fmt.Errorf("get an OAuth2 token: %w", secrets.Wrap(err))
		}
		api.AccessToken = token.AccessToken
		if !token.Expiry.IsZero() {
			// Renew early: a write that meets an expired token is not repeated.
			life = time.Until(token.Expiry)
			life -= min(life/2, time.Minute)
		}
	}
	api.Client = nil
	return api, life, nil
}

// call sends one request. The cursor and the body may be empty, and so may out.
func (c *client) call(ctx context.Context, method, path, cursor string, body, out any) (http.Header, error) {
	session, err := c.session.Get(ctx)
	if err != nil {
		return nil, &provider.NotSentError{Err: &authError{err}}
	}
	api := session.Value
	secrets := c.secrets(api.AccessToken)
	api.Client = &http.Client{Transport: exchange{ctx, c, secrets}}
	req, err := api.NewRequest(method, path, body, true)
	if err != nil {
		return nil, secrets.Wrap(err)
	}
	if cursor != "" {
		req.Header.Set(headerCursor, cursor)
	}
	resp, err := api.Do(req)
	if err != nil {
		if c.tokenExpired(err) {
			c.session.Drop(session)
		}
		return nil, secrets.Wrap(err)
	}
	defer resp.Body.Close()
	// This is quicker than go-ovh's decoder, and a list of machines stands before every resize.
	if out != nil && resp.ContentLength > 0 {
		if err := json.UnmarshalRead(resp.Body, out, jsontext.AllowInvalidUTF8(true)); err != nil {
			return nil, fmt.Errorf("decode the reply: %w", secrets.Wrap(err))
		}
	}
	return resp.Header, nil
}

// tokenExpired reports whether a new token or clock offset may cure err.
func (c *client) tokenExpired(err error) bool {
	e := statusOf(err)
	return e.Code == codeQueryTimeOut || e.Status == http.StatusUnauthorized && c.cfg.ClientID != ""
}

// get reads one reply, and tries once more if the token had expired.
func get[T any](ctx context.Context, c *client, path, cursor string) (T, http.Header, error) {
	var out *T
	header, err := c.call(ctx, http.MethodGet, path, cursor, nil, &out)
	if c.tokenExpired(err) {
		header, err = c.call(ctx, http.MethodGet, path, cursor, nil, &out)
	}
	if err == nil && out == nil {
		err = errors.New("the reply is empty")
	}
	if err != nil {
		return *new(T), nil, err
	}
	return *out, header, nil
}

// list reads every page. Part of a list is never returned: a machine left out would look deleted.
func list[T any](ctx context.Context, c *client, path string) ([]T, error) {
	var all []T
	cursor, seen := "", map[string]bool{}
	for len(seen) < maxPages && len(all) <= maxItems {
		page, header, err := get[[]T](ctx, c, path, cursor)
		if err != nil {
			return nil, err
		}
		all = append(all, page...)
		cursor = header.Get(headerNextCursor)
		if cursor == "" {
			return all, nil
		}
		if seen[cursor] {
			return nil, errors.New("the pages go round in a loop")
		}
		seen[cursor] = true
	}
	return nil, fmt.Errorf("the list goes on beyond %d pages or %d items", maxPages, maxItems)
}
