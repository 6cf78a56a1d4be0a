package ovhsim

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// A reply is built under the lock and sent outside it. The zero reply is a broken connection.
type reply struct {
	status     int
	body       []byte
	text       bool   // the body is not JSON
	message    string // of a refusal
	nextCursor string
	retryAfter time.Duration
}

func encode[T any](status int, body T) reply {
	data, err := json.Marshal(body)
	if err != nil {
		return reply{status: http.StatusInternalServerError, body: []byte(err.Error()), text: true}
	}
	return reply{status: status, body: data}
}

func ok[T any](body T) reply { return encode(http.StatusOK, body) }

// refuse answers in the API's usual error shape.
func refuse(status int, message string) reply {
	side := "Client::"
	if status >= http.StatusInternalServerError {
		side = "Server::"
	}
	r := encode(status, struct {
		Class   string `json:"class"`
		Message string `json:"message"`
	}{side + strings.ReplaceAll(http.StatusText(status), " ", ""), message})
	r.message = message
	return r
}

// refuseSigned answers in the shape that the signature check uses.
func refuseSigned(status int, code, message string) reply {
	return encode(status, struct {
		ErrorCode string `json:"errorCode"`
		HTTPCode  string `json:"httpCode"`
		Message   string `json:"message"`
	}{code, fmt.Sprintf("%d %s", status, http.StatusText(status)), message})
}

func notFound(kind, id string) reply {
	return refuse(http.StatusNotFound, fmt.Sprintf("%s %q does not exist", kind, id))
}

func (r reply) send(w http.ResponseWriter) {
	if r.status == 0 {
		panic(http.ErrAbortHandler) // net/http closes the connection, and logs nothing
	}
	h := w.Header()
	if len(r.body) > 0 && !r.text {
		h.Set("Content-Type", "application/json; charset=utf-8")
	}
	if r.nextCursor != "" {
		h.Set("X-Pagination-Cursor-Next", r.nextCursor)
	}
	if r.retryAfter > 0 {
		h.Set("Retry-After", strconv.Itoa(int((r.retryAfter+time.Second-1)/time.Second)))
	}
	w.WriteHeader(r.status)
	_, _ = w.Write(r.body) // a client that has left needs no answer
}
