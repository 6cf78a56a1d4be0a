package ovhsim

import (
	"cmp"
	"crypto/rand"
	"crypto/sha1"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// TokenPath is the OAuth2 token route, at the server's root.
const TokenPath = "/auth/oauth2/token"

const defaultMaxSkew = 3 * time.Minute

// authenticate returns the refusal for a request that may not pass.
func (s *Sim) authenticate(r *http.Request, body []byte) (refusal reply, passed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.cfg.Credentials
	if token, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); isBearer {
		expiry, issued := s.tokens[token]
		if issued && s.cfg.Clock.Now().Before(expiry) || token != "" && token == c.AccessToken {
			return reply{}, true
		}
		return refuse(http.StatusUnauthorized, "The token is invalid or has expired"), false
	}

	key, timestamp := r.Header.Get("X-Ovh-Application"), r.Header.Get("X-Ovh-Timestamp")
	scheme := "http"
	if r.TLS != nil {
		scheme = "https"
	}
	signed := strings.Join([]string{
		c.ApplicationSecret, c.ConsumerKey, r.Method, scheme + "://" + r.Host + r.URL.RequestURI(), string(body), timestamp,
	}, "+")
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	skew := s.cfg.SignatureClock.Since(time.Unix(seconds, 0)).Abs()
	switch {
	case key == "":
		return refuse(http.StatusUnauthorized, "You must login first"), false
	case key != c.ApplicationKey:
		return refuseSigned(http.StatusForbidden, "INVALID_KEY", "This application key is invalid"), false
	case r.Header.Get("X-Ovh-Consumer") != c.ConsumerKey:
		return refuseSigned(http.StatusForbidden, "INVALID_CREDENTIAL", "This credential is not valid"), false
	case err != nil || skew > cmp.Or(s.cfg.Behaviour.MaxSkew, defaultMaxSkew):
		return refuseSigned(http.StatusBadRequest, "QUERY_TIME_OUT", "Query out of time"), false
	case r.Header.Get("X-Ovh-Signature") != fmt.Sprintf("$1$%x", sha1.Sum([]byte(signed))):
		return refuseSigned(http.StatusBadRequest, "INVALID_SIGNATURE", "Invalid signature"), false
	}
	return reply{}, true
}

func (s *Sim) getTime(*http.Request, string) reply {
	return ok(s.cfg.SignatureClock.Now().Unix())
}

// issueToken takes the client's credentials from the form or from basic authentication.
func (s *Sim) issueToken(r *http.Request, _ string) reply {
	id, secret := r.PostFormValue("client_id"), r.PostFormValue("client_secret")
	if user, password, isBasic := r.BasicAuth(); isBasic {
		// OAuth2 form-encodes both. One that does not decode is left empty, and fails below.
		id, _ = url.QueryUnescape(user)
		secret, _ = url.QueryUnescape(password)
	}
	type failure struct {
		Error string `json:"error"`
	}
	switch c := s.cfg.Credentials; {
	case id == "" || id != c.ClientID || secret != c.ClientSecret:
		return encode(http.StatusUnauthorized, failure{"invalid_client"})
	case r.PostFormValue("grant_type") != "client_credentials":
		return encode(http.StatusBadRequest, failure{"unsupported_grant_type"})
	case r.PostFormValue("scope") != "all":
		return encode(http.StatusBadRequest, failure{"invalid_scope"})
	}
	now, token := s.cfg.Clock.Now(), rand.Text()
	maps.DeleteFunc(s.tokens, func(_ string, expiry time.Time) bool { return !now.Before(expiry) })
	s.tokens[token] = now.Add(s.cfg.TokenLifetime)
	return ok(struct {
		Token     string `json:"access_token"`
		Type      string `json:"token_type"`
		ExpiresIn int    `json:"expires_in"`
		Scope     string `json:"scope"`
	}{token, "Bearer", int(s.cfg.TokenLifetime.Seconds()), "all"})
}
