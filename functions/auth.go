package functions

import (
	"errors"
	"net/http"

	"sluice.dev/sluice/internal/auth"
)

// Guard judges callers. An *auth.Guard is one.
type Guard interface {
	// Check returns who sent a request, and an error unless that caller has the permission.
	Check(r *http.Request, needed auth.Permission) (auth.Caller, error)
}

// errWithheld stands in for an error that may quote the cluster or the cloud.
var errWithheld = errors.New("the cause is in Sluice's log")

// admit answers unless the caller has the permission.
func (rt *router) admit(w http.ResponseWriter, r *http.Request, needed auth.Permission) bool {
	if rt.Guard == nil {
		return true
	}
	_, err := rt.Guard.Check(r, needed)
	if err != nil {
		rt.deny(w, err)
	}
	return err == nil
}

// trusts reports whether the caller may see names, prices and the causes of failures.
func (rt *router) trusts(r *http.Request) bool {
	if rt.Guard == nil {
		return true
	}
	_, err := rt.Guard.Check(r, auth.ReadPlan)
	return err == nil
}

// admitSender answers unless the caller may send events. A trusted sender may also read the reply.
func (rt *router) admitSender(w http.ResponseWriter, r *http.Request) (admitted, trusted bool) {
	if rt.Guard == nil {
		return true, true
	}
	caller, err := rt.Guard.Check(r, auth.SendEvents)
	if err != nil && !rt.AnyoneMaySend {
		rt.deny(w, err)
		return false, false
	}
	return true, caller.May(auth.ReadPlan)
}

func (rt *router) deny(w http.ResponseWriter, err error) {
	rt.refusals.warn(rt.Log, "sender refused", "error", cause(err))
	switch {
	case errors.Is(err, auth.ErrUnauthenticated):
		refuse(w, http.StatusUnauthorized, err)
	case errors.Is(err, auth.ErrForbidden):
		refuse(w, http.StatusForbidden, err)
	default:
		unavailable(w, err, false)
	}
}
