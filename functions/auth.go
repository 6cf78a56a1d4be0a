package functions

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/util/cache"

	"sluice.dev/sluice/internal/kube"
)

const (
	// A verdict is remembered, so that a stream of irrelevant events costs no I/O.
	// A revoked token therefore works for up to trustLife.
	trustLife, distrustLife = time.Minute, 5 * time.Second
	rememberedTokens        = 1024
	maxToken                = 16 << 10
	reviewTimeout           = 5 * time.Second
)

// Senders admits callers by their ServiceAccount token, which the API server judges.
type Senders struct {
	client   *kube.Client
	audience string
	subjects []string
	// verdicts holds a TokenReviewStatus by the token's digest.
	verdicts *cache.LRUExpireCache
}

// NewSenders admits tokens for an audience whose user is among subjects. A subject
// that ends in * stands for all names that begin so.
func NewSenders(client *kube.Client, audience string, subjects []string, clock cache.Clock) *Senders {
	return &Senders{client: client, audience: audience, subjects: subjects, verdicts: cache.NewLRUExpireCacheWithClock(rememberedTokens, clock)}
}

// admit returns nil, or the status and cause of a refusal.
func (s *Senders) admit(r *http.Request) (int, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") || token == "" || len(token) > maxToken {
		return http.StatusUnauthorized, fmt.Errorf("send a ServiceAccount token for the audience %q as Authorization: Bearer", s.audience)
	}
	verdict, err := s.review(r.Context(), token)
	switch user := verdict.User.Username; {
	case err != nil:
		return http.StatusServiceUnavailable, err
	case !s.genuine(verdict):
		return http.StatusUnauthorized, fmt.Errorf("the token is invalid, expired, or not for the audience %q", s.audience)
	case !slices.ContainsFunc(s.subjects, func(subject string) bool { return matches(subject, user) }):
		return http.StatusForbidden, fmt.Errorf("%s is not in SLUICE_AUTH_SUBJECTS", user)
	}
	return 0, nil
}

// genuine checks the audience too, since an authenticator that knows of none vouches for any token of its own.
func (s *Senders) genuine(verdict authenticationv1.TokenReviewStatus) bool {
	return verdict.Authenticated && slices.Contains(verdict.Audiences, s.audience)
}

func matches(subject, user string) bool {
	prefix, open := strings.CutSuffix(subject, "*")
	return user == subject || open && strings.HasPrefix(user, prefix)
}

func (s *Senders) review(ctx context.Context, token string) (authenticationv1.TokenReviewStatus, error) {
	digest := sha256.Sum256([]byte(token))
	if known, ok := s.verdicts.Get(digest); ok {
		return known.(authenticationv1.TokenReviewStatus), nil
	}
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	asked, answer := &authenticationv1.TokenReview{}, &authenticationv1.TokenReview{}
	asked.Spec.Token, asked.Spec.Audiences = token, []string{s.audience}
	if err := s.client.Create(ctx, kube.TokenReviews, asked, answer); err != nil {
		return answer.Status, errors.New("the token could not be reviewed: " + strings.ReplaceAll(err.Error(), token, "***"))
	}
	life := distrustLife
	if s.genuine(answer.Status) {
		life = trustLife
	}
	s.verdicts.Add(digest, answer.Status, life)
	return answer.Status, nil
}
