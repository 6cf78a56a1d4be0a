package memcluster

import (
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"
)

const maxBodyBytes = 3 << 20

var errUnknownPath = statusError(http.StatusNotFound, metav1.StatusReasonNotFound,
	"the server could not find the requested resource")

// request is an API call, with its path understood and its body read.
type request struct {
	*http.Request
	resource                     *resource
	namespace, name, subresource string
	mediaType                    string
	body                         []byte
}

// splitPath cuts /api/VERSION or /apis/GROUP/VERSION from the front of a path.
func splitPath(path string) (gv schema.GroupVersion, rest []string, ok bool) {
	switch parts := strings.Split(strings.Trim(path, "/"), "/"); {
	case len(parts) >= 2 && parts[0] == "api":
		return schema.GroupVersion{Version: parts[1]}, parts[2:], true
	case len(parts) >= 3 && parts[0] == "apis":
		return schema.GroupVersion{Group: parts[1], Version: parts[2]}, parts[3:], true
	}
	return gv, nil, false
}

func parseRequest(w http.ResponseWriter, r *http.Request) (*request, error) {
	gv, parts, ok := splitPath(r.URL.Path)
	req := &request{Request: r}
	if len(parts) >= 3 && parts[0] == "namespaces" && parts[2] != "status" {
		req.namespace, parts = parts[1], parts[2:]
	}
	if !ok || len(parts) == 0 || len(parts) > 3 {
		return nil, errUnknownPath
	}
	parts = append(parts, "", "")
	req.resource, req.name, req.subresource = findResource(gv, parts[0]), parts[1], parts[2]
	if req.resource == nil || !req.inScope() || !req.hasSubresource() {
		return nil, errUnknownPath
	}
	if r.URL.Query().Has("dryRun") && req.subresource != "eviction" && (r.Method != http.MethodPatch || req.subresource != "") {
		return nil, errDryRun
	}
	req.mediaType, _, _ = mime.ParseMediaType(r.Header.Get("Content-Type")) // an unreadable type is refused when decoding
	var err error
	req.body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if err != nil {
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			return nil, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("limit is %d bytes", maxBodyBytes))
		}
		return nil, badRequest("read the body", err)
	}
	return req, nil
}

// Ignoring a dry run would write for real.
var errDryRun = apierrors.NewBadRequest(
	"the in-memory cluster supports dryRun only in the query of an eviction or a patch, or in the body of a deletion")

func (r *request) inScope() bool {
	if r.resource.is(namespaced) {
		return r.namespace != "" || r.name == "" && r.Method == http.MethodGet
	}
	return r.namespace == ""
}

func (r *request) hasSubresource() bool {
	switch r.subresource {
	case "status":
		return r.resource.is(withStatus)
	case "scale":
		return r.resource == deployments
	case "eviction":
		return r.resource == pods
	}
	return r.subresource == ""
}

// decode reads the body, in JSON or, for built-in kinds, protobuf.
func (r *request) decode(into runtime.Object) error {
	switch {
	case r.mediaType == runtime.ContentTypeJSON || r.mediaType == "":
		if o, ok := into.(*customObject); ok {
			return badRequest("decode the body", o.decode(r.body))
		}
		return badRequest("decode the body", utiljson.Unmarshal(r.body, into))
	case r.mediaType == runtime.ContentTypeProtobuf && !r.resource.is(custom):
		decoded, kind, err := scheme.Codecs.UniversalDeserializer().Decode(r.body, nil, into)
		if err == nil && decoded != into {
			err = fmt.Errorf("a %s does not belong here", kind.Kind)
		}
		return badRequest("decode the body", err)
	}
	return r.unsupportedMediaType()
}

// claim checks that o is the object that the URL names.
func (r *request) claim(o metav1.Object) error {
	if r.name != "" && o.GetName() != r.name {
		return apierrors.NewBadRequest(fmt.Sprintf("the body names %q, but the URL names %q", o.GetName(), r.name))
	}
	if r.namespace != "" && o.GetNamespace() != "" && o.GetNamespace() != r.namespace {
		return apierrors.NewBadRequest(fmt.Sprintf("the body is in namespace %q, but the URL is in %q",
			o.GetNamespace(), r.namespace))
	}
	o.SetNamespace(r.namespace)
	return nil
}

// object decodes the body as the request's resource.
func (r *request) object() (object, error) {
	o := r.resource.newObject()
	if err := r.decode(o); err != nil {
		return nil, err
	}
	if kind := o.GetObjectKind().GroupVersionKind(); !kind.Empty() && kind != r.resource.gvk() {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the body is a %q, not a %q", kind, r.resource.gvk()))
	}
	return o, r.claim(o)
}

func (r *request) unsupportedMediaType() error {
	return statusError(http.StatusUnsupportedMediaType, metav1.StatusReasonUnsupportedMediaType,
		fmt.Sprintf("media type %q is not supported for %s", r.mediaType, r.resource.plural))
}

func badRequest(action string, err error) error {
	if err == nil {
		return nil
	}
	return apierrors.NewBadRequest(action + ": " + err.Error())
}

func statusError(code int32, reason metav1.StatusReason, message string) *apierrors.StatusError {
	return &apierrors.StatusError{
		ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: code, Reason: reason, Message: message},
	}
}

var statusType = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}

func statusOf(err error) metav1.Status {
	known, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		known = apierrors.NewInternalError(err)
	}
	status := known.Status()
	status.TypeMeta = statusType
	return status
}

func writeError(w http.ResponseWriter, err error) {
	status := statusOf(err)
	if status.Details != nil && status.Details.RetryAfterSeconds > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(status.Details.RetryAfterSeconds)))
	}
	writeJSON(w, int(status.Code), status)
}

func writeJSON(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	w.WriteHeader(code)
	// Writing fails only if the client has gone.
	if stored, ok := body.(jsontext.Value); ok {
		_, _ = w.Write(stored)
	} else {
		_ = json.MarshalWrite(w, body, asKubernetes)
	}
}

// asKubernetes encodes API types as encoding/json does, at a fraction of its cost for stored text.
var asKubernetes = json.JoinOptions(
	json.Deterministic(true), json.FormatNilSliceAsNull(true),
	json.FormatNilMapAsNull(true), jsonv1.OmitEmptyWithLegacySemantics(true))
