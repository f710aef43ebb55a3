package runner

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/runner/internal/part"
)

// webhook returns the job's notify with its variables filled in. An error never shows it, since such a URL is a secret.
func (j *Job) webhook() (string, error) {
	address := strings.TrimSpace(os.Expand(j.Notify, os.Getenv))
	if parsed, err := url.Parse(address); j.Notify != "" && (err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https") {
		return "", errors.New("notify must be a URL, or ${NAME} with the URL in that variable: export it")
	}
	return address, nil
}

func (in *intake) Notify(ctx context.Context, allowed part.Trust, s *Summary, stopped error) error {
	return in.whole.notify(ctx, (*trust)(&allowed), s, stopped)
}

func (j *Job) notify(ctx context.Context, t *trust, s *Summary, stopped error) error {
	address, err := j.webhook()
	if address == "" {
		return err
	}
	if strings.Contains(j.Notify, "$") && !t.allows(address) {
		return errors.New("notify would send a variable of this worker's elsewhere: start workers with --allow-endpoint for the webhook")
	}
	words := text.Head(headline(s, stopped), 1900) // Discord takes 2000 characters
	body := jsontext.String(struct {
		Text     string          `json:"text"`    // for Slack
		Markup   bool            `json:"mrkdwn"`  // so that it stays text there
		Content  string          `json:"content"` // for Discord
		Mentions json.RawMessage `json:"allowed_mentions"`
		Summary  *Summary        `json:"summary"`
	}{
		strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(words), false,
		"```\n" + strings.ReplaceAll(words, "`", "'") + "\n```", json.RawMessage(`{"parse":[]}`), s,
	})
	for try := range 3 {
		select {
		case <-time.After(time.Duration(try) * time.Second):
		case <-ctx.Done():
			return ctx.Err()
		}
		var status int
		if status, err = postNotice(ctx, address, body); err == nil || status != 0 && status < 500 && status != http.StatusTooManyRequests {
			break
		}
	}
	return err
}

func postNotice(ctx context.Context, address, body string) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewBufferString(body))
	if err != nil {
		return 0, errors.New("notify is no URL")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Close = true
	client := http.Client{Timeout: 15 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return 0, fmt.Errorf("the webhook cannot be reached: %w", errors.Unwrap(err)) // without its URL
	}
	if _ = response.Body.Close(); response.StatusCode/100 != 2 {
		return response.StatusCode, fmt.Errorf("the webhook answered HTTP %d", response.StatusCode)
	}
	return response.StatusCode, nil
}

func headline(s *Summary, stopped error) string {
	lines := []string{fmt.Sprintf("volley %s: %d of %d episodes finished, %d in error", text.Line(s.Name, 100), s.Finished, s.Planned, s.Errors)}
	if s.Usage.CostUSD != nil {
		lines[0] += fmt.Sprintf(", $%.2f", *s.Usage.CostUSD)
	}
	if stopped != nil {
		lines = append(lines, text.Line(stopped.Error(), 300))
	}
	for _, v := range s.Variants {
		if v.Mean == nil {
			continue
		}
		line := fmt.Sprintf("%s: %.3f", text.Line(cmp.Or(v.Name, "score"), 100), *v.Mean)
		if v.CI95 != nil {
			line += fmt.Sprintf(" (95%% interval %.3f to %.3f)", v.CI95[0], v.CI95[1])
		}
		lines = append(lines, fmt.Sprintf("%s, %d unscored", line, v.Unscored))
	}
	return strings.Join(lines, "\n")
}
