package source

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
)

// layerTypes are the media types of a module: the standard one, and those that older tools write.
var layerTypes = []string{
	"application/wasm", "application/vnd.wasm.content.layer.v1+wasm", "application/vnd.module.wasm.content.layer.v1+wasm",
}

const (
	maxManifest  = 1 << 20
	fetchTimeout = 5 * time.Minute
	checkTimeout = 15 * time.Second
)

// OCI is a module in a registry, by tag or by digest.
type OCI struct {
	repository *remote.Repository
	limit      int64
	fetched    string // the digest of the manifest that Fetch last returned
}

func parseReference(address string) (registry.Reference, error) {
	reference, err := registry.ParseReference(strings.TrimPrefix(address, "oci://"))
	if err != nil { // it is not quoted, since a malformed one may hold a password
		return reference, errors.New("not an address like oci://REGISTRY/REPOSITORY:TAG or …@sha256:DIGEST, in lower case")
	}
	reference.Reference = cmp.Or(reference.Reference, "latest")
	return reference, nil
}

// RegistryOrigin returns the origin that an oci:// address is fetched from: over HTTPS, but for a
// registry on this machine.
func RegistryOrigin(address string) (string, error) {
	reference, err := parseReference(address)
	if err != nil {
		return "", err
	}
	if isLocal(reference) {
		return "http://" + reference.Host(), nil
	}
	return "https://" + reference.Host(), nil
}

func isLocal(reference registry.Reference) bool {
	name := (&url.URL{Host: reference.Host()}).Hostname()
	address, err := netip.ParseAddr(name)
	return name == "localhost" || err == nil && address.IsLoopback()
}

// NewOCI returns the source of a module of at most limit bytes. With login, it uses what `docker login`
// or `oras login` has stored for the user.
func NewOCI(address string, limit int64, client *http.Client, login bool) (*OCI, error) {
	reference, err := parseReference(address)
	if err != nil {
		return nil, err
	}
	authorised := &auth.Client{Client: client, Cache: auth.NewCache()}
	if login {
		// Read at each challenge, so that a new login needs no restart.
		authorised.Credential = func(ctx context.Context, registry string) (auth.Credential, error) {
			store, err := credentials.NewStoreFromDocker(credentials.StoreOptions{})
			if err != nil {
				return auth.EmptyCredential, err
			}
			return credentials.Credential(store)(ctx, registry)
		}
	}
	return &OCI{limit: limit, repository: &remote.Repository{
		Reference: reference, Client: authorised, PlainHTTP: isLocal(reference), MaxMetadataBytes: maxManifest,
	}}, nil
}

// Every is short for a registry on this machine, which has no limit on requests.
func (o *OCI) Every() time.Duration {
	if o.repository.PlainHTTP {
		return 2 * time.Second
	}
	return 30 * time.Second
}

// Forget is that of Source.
func (o *OCI) Forget() { o.fetched = "" }

// Close does nothing: the client is the caller's.
func (o *OCI) Close() {}

// Fetch checks every byte against the digest that the manifest names.
func (o *OCI) Fetch(ctx context.Context) ([]byte, error) {
	module, err := o.fetch(ctx)
	switch {
	case errors.Is(err, errdef.ErrNotFound):
		err = errors.New("the registry has no such repository, tag or digest")
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		err = errors.New("the registry needs a login; run docker login or oras login as this user")
	}
	if err != nil {
		return nil, fmt.Errorf("oci://%s: %w", o.repository.Reference, err)
	}
	return module, nil
}

func (o *OCI) fetch(ctx context.Context) ([]byte, error) {
	reference := o.repository.Reference.Reference
	if reference == o.fetched { // a digest cannot change
		return nil, nil
	}
	checking, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	top, err := o.repository.Resolve(checking, reference)
	if err != nil || top.Digest.String() == o.fetched {
		return nil, err
	}
	ctx, cancel = context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	layer, err := o.findLayer(ctx, top, 1)
	if err != nil {
		return nil, err
	}
	if layer.Size > o.limit {
		return nil, tooLarge(o.limit)
	}
	module, err := content.FetchAll(ctx, o.repository, layer)
	if err == nil {
		o.fetched = top.Digest.String()
	}
	return module, err
}

// findLayer returns the module of a manifest, looking through so many levels of index.
func (o *OCI) findLayer(ctx context.Context, manifest ocispec.Descriptor, levels int) (ocispec.Descriptor, error) {
	if manifest.Size > maxManifest {
		return manifest, errors.New("its manifest is larger than 1 MiB")
	}
	text, err := content.FetchAll(ctx, o.repository, manifest)
	if err != nil {
		return manifest, err
	}
	var parsed struct{ Layers, Manifests []ocispec.Descriptor }
	if err := json.Unmarshal(text, &parsed); err != nil {
		return manifest, fmt.Errorf("its manifest is not valid: %w", err)
	}
	for _, entry := range parsed.Manifests {
		if levels > 0 && entry.Platform != nil && entry.Platform.Architecture == "wasm" {
			return o.findLayer(ctx, entry, levels-1)
		}
	}
	modules := slices.DeleteFunc(parsed.Layers, func(layer ocispec.Descriptor) bool { return !slices.Contains(layerTypes, layer.MediaType) })
	if len(modules) != 1 {
		return manifest, fmt.Errorf("it has %d layers of the type application/wasm, and needs one; push it with `oras push ADDRESS handler.wasm:application/wasm`", len(modules))
	}
	return modules[0], nil
}
