package scoring

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/volley/volley/internal/headers"
	"github.com/volley/volley/internal/text"
)

func newService(config Config) (scorer, error) {
	address, err := url.Parse(config.URL)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" || address.User != nil {
		return nil, errors.New("url must be like http://localhost:9000/score, with any key in headers")
	}
	s := &service{url: config.URL}
	if s.headers, s.secrets, err = headers.Expand(config.Headers); err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	// A redirect would take the headers elsewhere, and lose the body.
	s.client = &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return external{cmp.Or(config.Timeout, 10*time.Minute), s.ask}, nil
}

type service struct {
	url     string
	headers map[string]string
	secrets []string
	client  *http.Client
}

// ask tries again after a passing failure, which is cheaper than another attempt at the episode.
func (s *service) ask(ctx context.Context, record []byte) (string, error) {
	for pause := 250 * time.Millisecond; ; pause *= 3 {
		reply, status, err := s.post(ctx, record)
		if err == nil && status/100 != 2 {
			err = fmt.Errorf("the grader answered HTTP %d: %s", status, text.Line(reply, 300))
		}
		if passing := status == 0 || status == http.StatusTooManyRequests || status >= 500; !passing || pause > time.Second {
			return reply, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
}

func (s *service) post(ctx context.Context, record []byte) (reply string, status int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url, bytes.NewReader(record))
	if err != nil {
		return "", 0, err
	}
	request.Header.Set("Content-Type", "application/json")
	for name, value := range s.headers {
		request.Header.Set(name, value)
	}
	response, err := s.client.Do(request)
	if err != nil {
		return "", 0, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxScoreReply+1))
	if err != nil {
		return "", 0, err
	}
	if len(body) > maxScoreReply && response.StatusCode/100 == 2 { // its start could pass for another score
		return "", response.StatusCode, fmt.Errorf("the grader's reply is larger than %d MiB, which is the limit: send only the score and its reason", maxScoreReply>>20)
	}
	reply = string(body)
	for _, secret := range s.secrets {
		if len(secret) >= 8 {
			reply = strings.ReplaceAll(reply, secret, "[secret]")
		}
	}
	return reply, response.StatusCode, nil
}
