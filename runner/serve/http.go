package serve

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/volley/volley/internal/jsontext"
)

const (
	maxBody  = 8 << 20
	patience = time.Minute // for a client to send its request, or to take one answer
	maxWait  = time.Hour
)

// refusal is an error that has an HTTP status.
type refusal struct {
	status int
	words  string
}

func (r *refusal) Error() string { return r.words }

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

func badRequest(format string, args ...any) error {
	return refuse(http.StatusBadRequest, format, args...)
}

type problem struct {
	Message string `json:"message"`
}

// handler returns an error only if it has written nothing.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := h(w, r)
	if err == nil {
		return
	}
	status := http.StatusInternalServerError
	if known, ok := errors.AsType[*refusal](err); ok {
		status = known.status
	} else if errors.Is(err, context.Canceled) {
		status, err = errStopping.status, errStopping
	}
	if status == http.StatusTooManyRequests || errors.Is(err, errStopping) { // those alone are worth another try
		w.Header().Set("Retry-After", "1")
	}
	_ = answer(w, status, struct {
		Error problem `json:"error"`
	}{problem{err.Error()}})
}

var errStopping = &refusal{http.StatusServiceUnavailable, "the service is stopping"}

func answer(w http.ResponseWriter, status int, value any) error {
	line, err := jsontext.Line(value)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(line)))
	w.WriteHeader(status)
	_ = send(w, line) // the client has gone
	return nil
}

func send(w http.ResponseWriter, data []byte) error {
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(patience))
	defer control.SetWriteDeadline(time.Time{}) //nolint:errcheck // a connection that cannot take one has none
	_, err := w.Write(data)
	return cmp.Or(err, control.Flush())
}

var errTooLarge = refuse(http.StatusRequestEntityTooLarge, "the body is larger than %d MiB: put large tasks in the dataset", maxBody>>20)

// readBody takes an empty body for an empty object.
func readBody(w http.ResponseWriter, r *http.Request, into any) error {
	if r.ContentLength > maxBody {
		return errTooLarge
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(patience))
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	_ = control.SetReadDeadline(time.Time{})
	if errors.As(err, new(*http.MaxBytesError)) {
		return errTooLarge
	}
	if err = cmp.Or(err, decodeStrictly(data, into)); err != nil {
		return badRequest("%v: see /openapi.yaml", err)
	}
	return nil
}

func decodeStrictly(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	wrong, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case mistyped:
		return fmt.Errorf("%s cannot be a JSON %s", cmp.Or(wrong.Field, "the body"), wrong.Value)
	case err != nil:
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	case len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0:
		return errors.New("there is more after the JSON value")
	}
	return nil
}

// keyOf returns a short digest of a request's idempotency key, or "".
func keyOf(r *http.Request) string {
	if key := r.Header.Get("Idempotency-Key"); key != "" {
		return fmt.Sprintf("%.10x", sha256.Sum256([]byte(key)))
	}
	return ""
}

// id is a string, which a client may also give as a number.
type id string

func (i *id) UnmarshalJSON(data []byte) error {
	if data[0] == '-' || data[0] >= '0' && data[0] <= '9' {
		*i = id(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(i))
}

// number reads a parameter that is a whole number from 0 to most.
func number(r *http.Request, name string, usual, most int64) (int64, error) {
	given := r.URL.Query().Get(name)
	if given == "" {
		return usual, nil
	}
	n, err := strconv.ParseInt(given, 10, 64)
	if err != nil || n < 0 || n > most {
		return 0, badRequest("%s must be a whole number from 0 to %d", name, most)
	}
	return n, nil
}
