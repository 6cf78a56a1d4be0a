package auth

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
)

// review costs one TokenReview, and for a valid token one SubjectAccessReview for each permission.
func (g *Guard) review(ctx context.Context, token, audience string) (Caller, error) {
	user, err := g.authenticate(ctx, token, audience)
	if err != nil || user.Username == "" {
		return Caller{}, err
	}
	possible := []Permission{SendEvents, ReadPlan, ReadMetrics}
	if audience == apiAudience {
		possible = []Permission{ReadMetrics}
	}
	if slices.ContainsFunc(g.Subjects, func(subject string) bool { return matches(subject, user.Username) }) {
		return Caller{user: user.Username, granted: possible}, nil
	}
	caller := Caller{user: user.Username}
	for _, p := range possible {
		allowed, err := g.authorize(ctx, user, p)
		if err != nil {
			return Caller{}, err
		}
		if allowed {
			caller.granted = append(caller.granted, p)
		}
	}
	return caller, nil
}

// authenticate returns a user without a name unless the token is valid.
func (g *Guard) authenticate(ctx context.Context, token, audience string) (authenticationv1.UserInfo, error) {
	asked, answer := &authenticationv1.TokenReview{}, &authenticationv1.TokenReview{}
	asked.Spec.Token = token
	if audience != apiAudience {
		asked.Spec.Audiences = []string{audience}
	}
	if err := g.Client.Create(ctx, kube.TokenReviews, asked, answer); err != nil {
		return authenticationv1.UserInfo{}, errors.New("review a token: " + strings.ReplaceAll(err.Error(), token, "***"))
	}
	// An authenticator that knows of no audience vouches for any token of its own.
	rightAudience := audience == apiAudience || slices.Contains(answer.Status.Audiences, audience)
	if !answer.Status.Authenticated || !rightAudience {
		return authenticationv1.UserInfo{}, nil
	}
	return answer.Status.User, nil
}

func (g *Guard) authorize(ctx context.Context, user authenticationv1.UserInfo, p Permission) (bool, error) {
	asked, answer := &authorizationv1.SubjectAccessReview{}, &authorizationv1.SubjectAccessReview{}
	asked.Spec = authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Group: api.GroupVersion.Group, Resource: p.Resource, Verb: p.Verb,
		},
	}
	for name, values := range user.Extra {
		asked.Spec.Extra[name] = authorizationv1.ExtraValue(values)
	}
	if err := g.Client.Create(ctx, kube.AccessReviews, asked, answer); err != nil {
		return false, fmt.Errorf("review the permissions of %s: %w", user.Username, err)
	}
	return answer.Status.Allowed, nil
}

func matches(subject, user string) bool {
	prefix, open := strings.CutSuffix(subject, "*")
	return user == subject || open && strings.HasPrefix(user, prefix)
}
