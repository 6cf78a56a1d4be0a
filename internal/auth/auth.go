// Package auth asks the API server who a caller is, and what it may do. Whatever
// tokens arrive, it asks at a bounded rate, and forged ones do not delay real ones.
package auth

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/util/cache"

	"sluice.dev/sluice/internal/kube"
)

// DefaultAudience is what a token must be for, unless another is set.
const DefaultAudience = "sluice"

// apiAudience stands for the API server's own.
const apiAudience = ""

const (
	// A verdict is remembered, so that a stream of irrelevant events costs no I/O.
	// A revoked token therefore works for up to trustLife.
	trustLife, distrustLife = time.Minute, 5 * time.Second
	// rememberedTokens is more than can be reviewed in a trustLife, so no verdict is pushed out.
	rememberedTokens = 1024
	reviewTimeout    = 5 * time.Second
)

// Permission is a verb on a resource of the group sluice.dev, which exists only in RBAC rules.
type Permission struct{ Verb, Resource string }

// The permissions.
var (
	SendEvents  = Permission{"create", "cloudevents"}
	ReadPlan    = Permission{"get", "plans"}
	ReadMetrics = Permission{"get", "metrics"}
)

// Why a caller is refused. Any other error may quote the API server.
var (
	ErrUnauthenticated = errors.New("not authenticated")
	ErrForbidden       = errors.New("not allowed")
	ErrBusy            = errors.New("too many tokens are waiting for a review")
)

// Caller is what the API server said of a token. The zero value is an unknown caller.
type Caller struct {
	user    string
	granted []Permission
}

// May reports whether the caller has a permission.
func (c Caller) May(p Permission) bool { return slices.Contains(c.granted, p) }

// Config is what a Guard works with.
type Config struct {
	Client   *kube.Client
	Audience string
	// Subjects are users who have every permission without an RBAC rule. One that
	// ends in * stands for all names that begin so.
	Subjects []string
	Clock    cache.Clock
}

// Guard judges callers by their bearer token. It is safe for concurrent use.
type Guard struct {
	Config
	// verdicts holds a Caller by audience and the token's digest, and reviews those on their way.
	verdicts *cache.LRUExpireCache
	reviews  singleflight.Group
	keys     *signingKeys
	// Tokens that the cluster has signed take turns by namespace, and the rest by peer address.
	signed, unsigned *fairQueue
}

// NewGuard makes no request.
func NewGuard(c Config) *Guard {
	return &Guard{
		Config: c, verdicts: cache.NewLRUExpireCacheWithClock(rememberedTokens, c.Clock),
		keys: newSigningKeys(c.Client), signed: newFairQueue(), unsigned: newFairQueue(),
	}
}

// Check returns who sent a request, and an error unless that caller has the permission.
func (g *Guard) Check(r *http.Request, needed Permission) (Caller, error) {
	token := bearerToken(r)
	if token == "" {
		return Caller{}, fmt.Errorf("%w: send a ServiceAccount's bearer token for the audience %q",
			ErrUnauthenticated, g.Audience)
	}
	audience := g.Audience
	// A PodMonitor can send only the token in a Secret, which is for the API server.
	if needed == ReadMetrics && !claimsAudience(token, g.Audience) {
		audience = apiAudience
	}
	peer, _, _ := net.SplitHostPort(r.RemoteAddr)
	caller, err := g.identify(r.Context(), token, audience, peer)
	switch {
	case err != nil:
		return Caller{}, err
	case caller.user == "":
		return Caller{}, fmt.Errorf("%w: the token is invalid, expired, or not for the audience %q",
			ErrUnauthenticated, g.Audience)
	case !caller.May(needed):
		return caller, fmt.Errorf("%w: %s may not %s %s.sluice.dev", ErrForbidden, caller.user, needed.Verb, needed.Resource)
	}
	return caller, nil
}

func bearerToken(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// identify shares one review among all requests that carry the same token.
func (g *Guard) identify(ctx context.Context, token, audience, peer string) (Caller, error) {
	digest := sha256.Sum256([]byte(token))
	key := string(digest[:]) + audience
	if known, ok := g.verdicts.Get(key); ok {
		return known.(Caller), nil
	}
	answer := g.reviews.DoChan(key, func() (any, error) {
		// The review that ended a moment ago may have been of this token.
		if known, ok := g.verdicts.Get(key); ok {
			return known, nil
		}
		caller, err := g.reviewInTurn(context.WithoutCancel(ctx), token, audience, peer)
		if err == nil {
			g.verdicts.Add(key, caller, lifeOf(caller))
		}
		return caller, err
	})
	select {
	case a := <-answer:
		return a.Val.(Caller), a.Err
	case <-ctx.Done():
		return Caller{}, ErrBusy
	}
}

func lifeOf(c Caller) time.Duration {
	if len(c.granted) == 0 {
		return distrustLife
	}
	return trustLife
}

func (g *Guard) reviewInTurn(ctx context.Context, token, audience, peer string) (Caller, error) {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	queue, party := g.unsigned, peer
	namespace, signed := g.keys.namespaceOf(ctx, token)
	if signed {
		queue, party = g.signed, namespace
	}
	if err := queue.wait(ctx, party); err != nil {
		return Caller{}, err
	}
	return g.review(ctx, token, audience)
}
