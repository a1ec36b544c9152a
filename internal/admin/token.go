package admin

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/wasmworker/wasmworker/internal/config"
	"github.com/wasmworker/wasmworker/internal/service"
)

const operator = "operator"

func tokenFile(c *config.Config) string { return filepath.Join(string(c.DataDir), "token") }

// addressFile holds the address of the host that last started on the data folder.
func addressFile(c *config.Config) string { return filepath.Join(string(c.DataDir), "address") }

func readToken(c *config.Config) (string, error) {
	text, err := os.ReadFile(tokenFile(c))
	token := strings.TrimSpace(string(text))
	if err == nil && token == "" {
		err = fmt.Errorf("%s is empty; delete it", tokenFile(c))
	}
	return token, err
}

// operatorToken returns the config's token, or the one in data_dir, which it makes the first time.
func operatorToken(c *config.Config) (string, error) {
	if c.HTTP.Token != "" {
		return strings.TrimSpace(c.HTTP.Token), nil
	}
	if token, err := readToken(c); !errors.Is(err, fs.ErrNotExist) {
		return token, err
	}
	folder, err := service.DataFolder(c)
	if err != nil {
		return "", err
	}
	draft, err := os.CreateTemp(folder, "token-")
	if err != nil {
		return "", err
	}
	defer os.Remove(draft.Name())
	_, err = fmt.Fprintln(draft, "wwo_"+rand.Text())
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return "", err
	}
	// A link appears whole, and fails if a host that started at the same time was first.
	if err := os.Link(draft.Name(), tokenFile(c)); err != nil && !errors.Is(err, fs.ErrExist) {
		if err := os.Rename(draft.Name(), tokenFile(c)); err != nil { // on a file system without links
			return "", err
		}
	}
	return readToken(c)
}

var errNoToken = &Error{Status: http.StatusUnauthorized, Message: "the token is missing, wrong or revoked; give it with --token, or as Authorization: Bearer"}

// authenticate returns the call of whoever holds a request's token. Only the header counts, never a
// cookie, so no other site can make a browser act.
func (s *Server) authenticate(ctx context.Context, r *http.Request) (*call, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") || token == "" {
		return nil, errNoToken
	}
	given, own := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(s.Token))
	if subtle.ConstantTimeCompare(given[:], own[:]) == 1 {
		return &call{Context: ctx, service: s.service, who: operator}, nil
	}
	if tenant, id := s.service.Authenticate(ctx, token); tenant != nil {
		return &call{Context: ctx, service: s.service, tenant: tenant, who: tenant.Name + ":" + id}, nil
	}
	return nil, errNoToken
}
