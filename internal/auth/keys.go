package auth

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/time/rate"

	"sluice.dev/sluice/internal/kube"
)

const (
	// keysPath serves the keys that sign ServiceAccount tokens. Every ServiceAccount may read it.
	keysPath = "/openid/v1/jwks"
	// keysGap is the least time between two reads of it.
	keysGap = 10 * time.Second
)

var algorithms = []jose.SignatureAlgorithm{jose.RS256, jose.ES256, jose.ES384, jose.ES512}

// signingKeys tells a token that the cluster has issued from a forgery, without a
// review. That only picks the token's queue: the API server remains the judge.
type signingKeys struct {
	client  *kube.Client
	current atomic.Pointer[jose.JSONWebKeySet]
	reads   *rate.Limiter
}

func newSigningKeys(client *kube.Client) *signingKeys {
	k := &signingKeys{client: client, reads: rate.NewLimiter(rate.Every(keysGap), 1)}
	k.current.Store(&jose.JSONWebKeySet{})
	return k
}

// namespaceOf returns the namespace of a token's ServiceAccount, if the cluster signed the token.
func (k *signingKeys) namespaceOf(ctx context.Context, token string) (namespace string, signed bool) {
	parsed, err := jwt.ParseSigned(token, algorithms)
	if err != nil {
		return "", false
	}
	namespace, signed = k.verify(parsed)
	if signed || !k.reads.Allow() {
		return namespace, signed
	}
	// The keys may have been rotated. Where they cannot be read, every token queues by its address.
	keys, err := kube.Document[jose.JSONWebKeySet](ctx, k.client, keysPath)
	if err != nil {
		return "", false
	}
	k.current.Store(&keys)
	return k.verify(parsed)
}

func (k *signingKeys) verify(token *jwt.JSONWebToken) (namespace string, signed bool) {
	for _, key := range k.current.Load().Keys {
		var claims jwt.Claims
		if token.Claims(key, &claims) == nil {
			account := strings.TrimPrefix(claims.Subject, "system:serviceaccount:")
			namespace, _, _ = strings.Cut(account, ":")
			return namespace, true
		}
	}
	return "", false
}

// claimsAudience reports what a token says of itself, which proves nothing.
func claimsAudience(token, audience string) bool {
	parsed, err := jwt.ParseSigned(token, algorithms)
	if err != nil {
		return false
	}
	var claims jwt.Claims
	return parsed.UnsafeClaimsWithoutVerification(&claims) == nil && claims.Audience.Contains(audience)
}
