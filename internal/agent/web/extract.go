package web

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/agent/tools"
	"github.com/volley/volley/internal/text"
)

const (
	maxURLs      = 5
	maxURL       = 2048
	maxPage      = 2 << 20 // bytes, once unpacked
	maxRedirects = 10
)

var (
	errNotWeb    = errors.New("only http and https addresses can be read")
	errRedirects = errors.New("there were too many redirects")
)

type extractArguments struct {
	URLs   []string `json:"urls"`
	Offset int      `json:"offset"`
}

type page struct {
	URL        string `json:"url"`
	Title      string `json:"title,omitempty"`
	Content    string `json:"content"`
	NextOffset int    `json:"next_offset,omitempty"`
	Error      string `json:"error,omitempty"`
}

type extractResult struct {
	Results []page `json:"results"`
}

// Extract returns web_extract, whose pages share about maxOutput bytes. A page that fails is a result.
func (c *Client) Extract(maxOutput int) agent.Tool {
	return tools.Func("web_extract", "Read web pages as text.", `{"type": "object", "properties": {
			"urls": {"type": "array", "items": {"type": "string"}, "maxItems": 5},
			"offset": {"type": "integer", "minimum": 0, "description": "The next_offset of a page that was cut."}
		}, "required": ["urls"]}`,
		func(ctx context.Context, a extractArguments) (extractResult, error) {
			if len(a.URLs) == 0 || len(a.URLs) > maxURLs {
				return extractResult{}, tools.Mistakef("give 1 to %d urls", maxURLs)
			}
			pages := make([]page, len(a.URLs))
			var reads sync.WaitGroup
			for i, address := range a.URLs {
				reads.Go(func() {
					p, err := c.read(ctx, strings.TrimSpace(address))
					if p.URL = text.Head(address, maxURL); err != nil {
						p.Error = err.Error()
					}
					p.Content, p.NextOffset = text.Page(p.Content, a.Offset, maxOutput/len(pages))
					pages[i] = p
				})
			}
			reads.Wait()
			return extractResult{pages}, ctx.Err()
		})
}

// read returns a page, or an error that the model may see.
func (c *Client) read(ctx context.Context, address string) (p page, err error) {
	defer func() {
		if recover() != nil { // the page is a stranger's, and nobody above this goroutine could
			err = errors.New("the page could not be read")
		}
	}()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil || !isWeb(request.URL) || len(address) > maxURL {
		return p, errNotWeb
	}
	request.Header.Set("User-Agent", userAgent)
	request.Header.Set("Accept", "text/html, text/*;q=0.9, */*;q=0.5")
	response, err := c.pages.Do(request)
	if err != nil {
		return p, reason(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return p, fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxPage+1))
	if err != nil {
		return p, reason(err)
	}
	p.Title, p.Content, err = textOf(text.Head(string(body), maxPage), response.Header.Get("Content-Type"), response.Request.URL)
	if err == nil && len(body) > maxPage {
		p.Content += fmt.Sprintf("\n[... only the first %d MiB were read ...]", maxPage>>20)
	}
	return p, err
}

func checkRedirect(next *http.Request, before []*http.Request) error {
	switch {
	case !isWeb(next.URL):
		return errNotWeb
	case len(before) > maxRedirects:
		return errRedirects
	}
	return nil
}

// reason says why a request failed, without the addresses and ports of this machine's network.
func reason(err error) error {
	for _, known := range []error{errPrivate, errNotWeb, errRedirects} {
		if errors.Is(err, known) {
			return known
		}
	}
	late, _ := errors.AsType[*url.Error](err)
	switch {
	case errors.As(err, new(*net.DNSError)):
		return errors.New("the host was not found")
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return errors.New("the site's certificate is not valid")
	case late != nil && late.Timeout() || errors.Is(err, context.DeadlineExceeded):
		return errors.New("the page took too long")
	}
	return errors.New("the connection failed")
}
