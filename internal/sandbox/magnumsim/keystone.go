package magnumsim

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"slices"
	"time"
)

const tokenLife = time.Hour

// named is a reference by ID, or by name within a domain.
type named struct {
	ID, Name string
	Domain   struct{ ID, Name string }
}

func (n named) is(id, name string) bool {
	return n.ID == id || n.ID == "" && n.Name == name && (n.Domain.ID == "default" || n.Domain.Name == "Default")
}

type authRequest struct {
	Identity struct {
		Methods  []string
		Password struct {
			User struct {
				named
				Password string
			}
		}
		Credential struct {
			ID, Name, Secret string
			User             named
		} `json:"application_credential"`
	}
	Scope *struct {
		Project named
		Trust   struct{ ID string } `json:"OS-TRUST:trust"`
	}
}

// judge says whether credentials are good, and whether its token is for the project.
func (a Accounts) judge(req authRequest) (good, scoped bool) {
	user, credential, scope := req.Identity.Password.User, req.Identity.Credential, req.Scope
	switch {
	case slices.Equal(req.Identity.Methods, []string{"application_credential"}):
		known := credential.ID == a.CredentialID ||
			credential.Name == a.CredentialName && credential.User.is(a.UserID, a.Username)
		return known && credential.Secret == a.CredentialSecret && scope == nil, true
	case !slices.Equal(req.Identity.Methods, []string{"password"}):
	case user.is(a.UserID, a.Username) && user.Password == a.Password:
		return scope == nil || scope.Project.is(a.ProjectID, a.ProjectName), scope != nil
	case user.ID == a.TrusteeID && user.Password == a.TrusteePassword:
		return scope == nil || scope.Trust.ID == a.TrustID, scope != nil
	}
	return false, false
}

func (s *Sim) authenticate(w http.ResponseWriter, r *http.Request) {
	var body struct{ Auth authRequest }
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		reply(w, http.StatusBadRequest, object{
			"error": object{"code": 400, "title": "Bad Request", "message": "Expecting valid JSON."},
		})
		return
	}
	good, scoped := s.accounts.judge(body.Auth)
	if !good {
		unauthorized(w)
		return
	}
	id, expiry := rand.Text(), s.cfg.Clock.Now().Add(tokenLife)
	token := object{"expires_at": expiry.UTC().Format("2006-01-02T15:04:05.000000Z"), "methods": body.Auth.Identity.Methods}
	if scoped {
		s.tokens[id] = expiry
		entry := func(kind, path string) object {
			return object{
				"type": kind, "endpoints": []object{
					{"interface": "public", "region": Region, "region_id": Region, "url": baseURL(r) + path},
				},
			}
		}
		token["catalog"] = []object{
			entry("identity", IdentityPath), entry("container-infra", MagnumPath), entry("compute", ComputePath),
		}
	}
	w.Header().Set("X-Subject-Token", id)
	reply(w, http.StatusCreated, object{"token": token})
}

// ExpireTokens makes all that have been issued worthless.
func (s *Sim) ExpireTokens() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.tokens)
}

func (s *Sim) hasToken(r *http.Request) bool {
	return s.cfg.Clock.Now().Before(s.tokens[r.Header.Get("X-Auth-Token")])
}

func (s *Sim) authorized(h http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !s.hasToken(r) {
			unauthorized(w)
			return
		}
		h(w, r)
	}
}

func unauthorized(w http.ResponseWriter) {
	reply(w, http.StatusUnauthorized, object{
		"error": object{"code": 401, "title": "Unauthorized", "message": "The request you have made requires authentication."},
	})
}
