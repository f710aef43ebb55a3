package relay

import (
	"bufio"
	"context"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/volley/volley/agent/model"
	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/text"
)

const (
	maxHeader = 64 << 10
	maxBody   = 16 << 20
	maxBodies = 4 * maxBody // of all the requests under way
	jsonType  = "application/json"
)

// server speaks HTTP for a session. It does without [http.Server], which needs deadlines that a sandbox's streams lack.
type server struct {
	*session
	key    string
	bodies *semaphore.Weighted
}

func newServer(s *session, key string) *server {
	return &server{session: s, key: key, bodies: semaphore.NewWeighted(maxBodies)}
}

// response is an answer to a request. The zero value is none.
type response struct {
	status            int
	contentType, body string
}

func ok(contentType, body string) response { return response{http.StatusOK, contentType, body} }

func problem(status int, code, message string) response {
	return response{status, jsonType, fmt.Sprintf(`{"error":{"message":%s,"type":"invalid_request_error","param":null,"code":%q}}`, jsontext.String(message), code)}
}

// refuse turns away a request that the model never sees. An agent may hide that, so the user is told too.
func (s *server) refuse(status int, code, message string) response {
	s.warn("the relay refused a request of the agent's: " + message)
	return problem(status, code, message)
}

// serve answers the requests on one connection, until it or ctx ends.
func (s *server) serve(ctx context.Context, c conn) {
	limited := &io.LimitedReader{R: c}
	for in, last := bufio.NewReader(limited), false; !last; {
		limited.N = maxHeader
		request, err := http.ReadRequest(in)
		if err != nil {
			break
		}
		limited.N, last = math.MaxInt64, request.Close
		if strings.EqualFold(request.Header.Get("Expect"), "100-continue") {
			_, _ = io.WriteString(c, "HTTP/1.1 100 Continue\r\n\r\n") // a broken stream fails the reading too
		}
		answer := s.route(request)
		if answer == (response{}) {
			<-ctx.Done()
			return
		}
		_, _ = io.Copy(io.Discard, request.Body) // a client that is still sending would miss its answer
		out := bufio.NewWriter(c)
		err = (&http.Response{
			StatusCode: answer.status, ProtoMajor: 1, ProtoMinor: 1, Request: request, Close: last, Header: http.Header{"Content-Type": {answer.contentType}},
			ContentLength: int64(len(answer.body)), Body: io.NopCloser(strings.NewReader(answer.body)),
		}).Write(out)
		if err != nil || out.Flush() != nil {
			return
		}
	}
	// To close at once could drop what is still on its way.
	if c.CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, c)
	}
}

func (s *server) route(r *http.Request) response {
	if s.SharedNetwork && subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+s.key)) != 1 {
		return s.refuse(http.StatusUnauthorized, "invalid_api_key", "send the key that is in OPENAI_API_KEY")
	}
	entry := fmt.Sprintf(`{"id":%s,"object":"model","created":%d,"owned_by":"volley"}`, jsontext.String(s.ModelName), created)
	switch route := r.Method + " " + strings.TrimPrefix(strings.ReplaceAll(r.URL.Path, "//", "/"), "/v1"); route {
	case "POST /chat/completions":
		return s.chat(r)
	case "GET /models":
		return ok(jsonType, `{"object":"list","data":[`+entry+"]}")
	case "GET /models/" + s.ModelName:
		return ok(jsonType, entry)
	default:
		return s.refuse(http.StatusNotFound, "unknown_url", "there is no "+text.Line(route, 80)+": only /v1/chat/completions and /v1/models are served")
	}
}

func (s *server) tooLarge() response {
	return s.refuse(http.StatusRequestEntityTooLarge, "request_too_large", fmt.Sprintf("a request may have up to %d MiB", maxBody>>20))
}

func (s *server) chat(r *http.Request) response {
	size := r.ContentLength
	if size > maxBody {
		return s.tooLarge()
	} else if size < 0 {
		size = maxBody
	}
	if !s.bodies.TryAcquire(size) {
		return s.refuse(http.StatusTooManyRequests, "rate_limit_exceeded", "too many large requests are under way")
	}
	defer s.bodies.Release(size)
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	if len(body) > maxBody {
		return s.tooLarge()
	}
	var q chatRequest
	var request model.Request
	if err == nil {
		err = json.Unmarshal(body, &q)
	}
	if err == nil {
		request, err = q.forModel(s.Fixed)
	}
	if err != nil {
		return s.refuse(http.StatusBadRequest, "invalid_request", text.Line(err.Error(), 300))
	}
	for _, field := range q.ignored() {
		s.warn("the agent's " + field + " is not passed on: model.extra_body can set one for every call")
	}

	// The provider's own words stay outside. These are the ones that clients look for.
	switch reply, err := s.complete(request); {
	case err == nil:
		return q.answer(reply, s.ModelName)
	case model.ClassOf(err) == model.ContextOverflow:
		return problem(http.StatusBadRequest, "context_length_exceeded", "This model's maximum context length is exceeded. Shorten the messages.")
	case model.ClassOf(err) == model.ContentPolicy:
		return problem(http.StatusBadRequest, "content_policy_violation", "The provider's content policy forbids this request.")
	}
	return response{}
}
