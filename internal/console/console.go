// Package console is the web page that a host serves at its root.
//
// The files under static are served as they are written. They hold no secret and need no token: all
// that the page shows and does goes through the API.
package console

import (
	"cmp"
	"embed"
	"net/http"
	"path"
	"strings"
)

//go:embed static
var static embed.FS

// policy lets the page run its own files and call its own host. With no Trusted Types policy allowed,
// the browser refuses to parse any string as markup or script.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// The system's table of types is not asked: on Windows it can call a script plain text, which then does not run.
var types = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Handler serves the console.
func Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		name := cmp.Or(strings.TrimPrefix(r.URL.Path, "/"), "index.html")
		content, err := static.ReadFile("static/" + name)
		if err != nil {
			http.NotFound(w, r)
			return
		}
		header := w.Header()
		header.Set("Content-Type", types[path.Ext(name)])
		header.Set("Content-Security-Policy", policy)
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "no-referrer")
		_, _ = w.Write(content) // fails only if the client has gone
	})
	return mux
}
