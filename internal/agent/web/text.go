package web

import (
	"cmp"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"codeberg.org/readeck/go-readability/v2/render"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
	"golang.org/x/net/html/charset"

	"github.com/volley/volley/internal/text"
)

// formatting matches the tags that a parser opens again in each paragraph until they are closed, so
// that a small page could make millions of nodes. Under another name they give the same text.
var formatting = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(</?)(a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)([\s/>])`)
})

// textOf returns the title and the text of a body that came from base.
func textOf(body, contentType string, base *url.URL) (title, content string, _ error) {
	start := []byte(body[:min(len(body), 1024)])
	kind, _, _ := mime.ParseMediaType(contentType)
	if kind == "" || kind == "application/octet-stream" {
		kind, _, _ = strings.Cut(http.DetectContentType(start), ";")
	}
	if !strings.HasPrefix(kind, "text/") && !slices.ContainsFunc([]string{"json", "xml", "yaml", "toml", "javascript"}, func(end string) bool { return strings.HasSuffix(kind, end) }) {
		return "", "", fmt.Errorf("it is %s, and only text can be read", text.Line(kind, 80))
	}
	if encoding, _, certain := charset.DetermineEncoding(start, contentType); certain || !utf8.ValidString(body) {
		body, _ = encoding.NewDecoder().String(body) // it replaces what it cannot read
	}
	if body = strings.TrimPrefix(body, "\uFEFF"); !strings.Contains(kind, "html") {
		return "", text.Valid(body), nil
	}
	body = formatting().ReplaceAllString(body, "${1}x-$2$3")
	document, err := html.ParseWithOptions(strings.NewReader(body), html.ParseOptionEnableScripting(false))
	if err != nil {
		return "", "", errors.New("its HTML could not be read")
	}
	title, main := trim(document, base)
	return title, text.Valid(strings.TrimSpace(render.InnerText(main))), nil
}

// trim takes the menus out of a document and writes each link's address after it. It returns the title and the main part.
func trim(document *html.Node, base *url.URL) (title string, main *html.Node) {
	room := maxPage // for addresses, which a long base could blow up
	for _, n := range slices.Collect(document.Descendants()) {
		switch _, hidden := attribute(n, "hidden"); {
		case hidden || n.DataAtom == atom.Nav || n.DataAtom == atom.Template:
			n.Parent.RemoveChild(n)
		case n.DataAtom == atom.Title && n.Namespace == "" && n.FirstChild != nil:
			title = cmp.Or(title, text.Line(n.FirstChild.Data, 200))
		case n.DataAtom == atom.Main:
			main = cmp.Or(main, n)
		case n.Type == html.ElementNode && n.Data == "x-a" && room > 0:
			href, _ := attribute(n, "href")
			if to, err := base.Parse(href); err == nil && href != "" && href[0] != '#' && isWeb(to) {
				n.AppendChild(&html.Node{Type: html.TextNode, Data: " (" + to.String() + ")"})
				room -= len(n.LastChild.Data)
			}
		}
	}
	return title, cmp.Or(main, document)
}

func attribute(n *html.Node, key string) (value string, has bool) {
	for _, a := range n.Attr {
		if a.Key == key {
			return strings.TrimSpace(a.Val), true
		}
	}
	return "", false
}
