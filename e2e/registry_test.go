package e2e

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/internal/testkit"
	"github.com/wasmworker/wasmworker/internal/testkit/daemon"
)

// A registry is a real one, which needs a login.
type registry struct {
	site       *site
	address    string
	repository *remote.Repository
	stop       context.CancelFunc
}

func (s *site) registry() *registry {
	port, err := daemon.FreePort()
	require.NoError(s, err)
	r := &registry{site: s, address: "127.0.0.1:" + port}
	hash, err := bcrypt.GenerateFromPassword([]byte("hunter2"), bcrypt.MinCost)
	require.NoError(s, err)
	s.write("htpasswd", "user:"+string(hash))
	s.write("registry.yaml", fmt.Sprintf("version: 0.1\nstorage: {inmemory: {}}\nhttp: {addr: %q}\nauth: {htpasswd: {realm: test, path: %q}}", r.address, s.path("htpasswd")))
	var ctx context.Context
	ctx, r.stop = context.WithCancel(s.Context())
	server := exec.CommandContext(ctx, testkit.Tool(s, "docker-registry"), "serve", s.path("registry.yaml"))
	require.NoError(s, server.Start())
	s.Cleanup(func() { _ = server.Wait() })

	client, err := remote.NewRegistry(r.address)
	require.NoError(s, err)
	client.PlainHTTP, client.Client = true, &auth.Client{Credential: auth.StaticCredential(r.address, auth.Credential{Username: "user", Password: "hunter2"})}
	testkit.Eventually(s, "the registry", func() bool { return client.Ping(ctx) == nil })
	repository, err := client.Repository(ctx, "handlers/jobs")
	require.NoError(s, err)
	r.repository = repository.(*remote.Repository)
	return r
}

// push returns the digest of the manifest.
func (r *registry) push(file, mediaType string) string {
	s, ctx := r.site, r.site.Context()
	layer, err := oras.PushBytes(ctx, r.repository, mediaType, []byte(s.read(file)))
	require.NoError(s, err)
	config, err := oras.PushBytes(ctx, r.repository, "application/vnd.wasm.config.v0+json", []byte(`{"architecture":"wasm","os":"wasip1"}`))
	require.NoError(s, err)
	manifest, err := oras.PackManifest(ctx, r.repository, oras.PackManifestVersion1_0, "", oras.PackManifestOptions{ConfigDescriptor: &config, Layers: []ocispec.Descriptor{layer}})
	require.NoError(s, err)
	require.NoError(s, r.repository.Tag(ctx, manifest, "v1"))
	return manifest.Digest.String()
}

func TestAModuleFromARegistry(t *testing.T) {
	s := newSite(t)
	r := s.registry()
	first, second := s.saying("1.wasm", "1", abi.Ack), s.saying("2.wasm", "2", abi.Ack)
	address := "oci://" + r.address + "/handlers/jobs"
	s.write("wasmworker.yaml", fmt.Sprintf("workers: {tag: {module: '%s:v1'}, pinned: {module: '%[1]s@%s'}}", address, r.push("1.wasm", "application/wasm")))
	s.Env = []string{"DOCKER_CONFIG=" + s.Dir}
	assert.Contains(t, s.try("", "run").Stderr, "docker login")

	s.write("config.json", fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, r.address, base64.StdEncoding.EncodeToString([]byte("user:hunter2"))))
	h := s.start()
	r.push("2.wasm", "application/wasm")
	s.awaitStatus("tag", "module", second)
	r.push("1.wasm", "application/vnd.oci.image.layer.v1.tar")
	h.await("module refused", "application/wasm")
	assert.Equal(t, []any{first, second}, column(s.query("status"), "module"))
	assert.Contains(t, s.try("", "deploy tag 1.wasm").Stderr, "push there")

	token := s.tenant("acme --allow-http http://" + r.address)
	applied := s.lines(s.must("workers: {w: {module: '"+address+":v1'}}", "worker apply --json"+token).Stdout)
	assert.Contains(t, applied[0]["module_error"], "login", "a tenant never gets the operator's")

	h.drain()
	r.stop()
	h = s.start()
	assert.Equal(t, second, s.query("status tag")[0]["module"], "a registry that is down does not stop a restart")

	pulled := func() int {
		files, _ := os.ReadDir(s.path(".wasmworker/pulled"))
		return len(files)
	}
	require.Equal(t, 2, pulled())
	s.write("wasmworker.yaml", fmt.Sprintf("workers: {tag: {module: '%s:v1'}}", address))
	require.NoError(t, h.Signal(syscall.SIGHUP))
	testkit.Eventually(t, "the module of a worker that has gone to go too", func() bool { return pulled() == 1 })
}
