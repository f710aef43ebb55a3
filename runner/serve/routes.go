package serve

import (
	_ "embed"
	"net/http"

	"github.com/volley/volley/internal/httpguard"
)

//go:embed openapi.yaml
var openAPI []byte

func (s *server) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, handle := range s.handlers() {
		mux.Handle(pattern, handle)
	}
	guard := httpguard.Guard{Token: s.Token}
	return handler(func(w http.ResponseWriter, r *http.Request) error {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if why := guard.Foreign(r); why != "" {
			return refuse(http.StatusForbidden, "%s", why)
		}
		if !guard.Accepts(httpguard.Bearer(r)) && r.URL.Path != "/health" {
			w.Header().Set("WWW-Authenticate", "Bearer")
			return refuse(http.StatusUnauthorized, "send the service's token, as Authorization: Bearer TOKEN")
		}
		mux.ServeHTTP(w, r)
		return nil
	})
}

func (s *server) handlers() map[string]handler {
	return map[string]handler{
		"POST /v1/groups":                 s.postGroup,
		"GET /v1/groups/{id}":             s.getGroup,
		"DELETE /v1/groups/{id}":          s.deleteGroup,
		"GET /v1/results":                 s.getResults,
		"POST /v1/batch":                  s.postBatch,
		"GET /v1/tasks":                   s.getTasks,
		"POST /v1/episodes/{id}/messages": s.postMessage,
		"POST /v1/pause":                  s.postPause,
		"POST /v1/resume":                 s.postResume,
		"GET /v1/status":                  s.getStatus,
		"GET /health":                     s.getHealth,
		"GET /metrics":                    s.metrics.serve,
		"GET /ws":                         s.playEnvironment,
		"GET /schema":                     getSchema,
		"GET /metadata":                   s.getMetadata,
		"GET /openapi.yaml": func(w http.ResponseWriter, _ *http.Request) error {
			w.Header().Set("Content-Type", "application/yaml")
			_, _ = w.Write(openAPI)
			return nil
		},
	}
}
