// Package console is the web page that a host serves at its root.
package console

import "net/http"

// Handler serves the console.
func Handler() http.Handler { return http.NotFoundHandler() }
