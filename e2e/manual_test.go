package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wasmworker/wasmworker/abi"
	"github.com/wasmworker/wasmworker/internal/testkit"
)

// shell runs a script in the site's folder, with the binary on PATH.
func (s *site) shell(script string) string {
	cmd := s.Command(s.Context())
	cmd.Path, cmd.Args = testkit.Tool(s, "bash"), []string{"bash", "-euo", "pipefail", "-c", script}
	cmd.Env = append(cmd.Env, "PATH="+filepath.Dir(s.Binary)+string(os.PathListSeparator)+os.Getenv("PATH"))
	said, err := cmd.CombinedOutput()
	require.NoError(s, err, "%s\n%s", script, said)
	return string(said)
}

func TestTheManualsCommandsWork(t *testing.T) {
	t.Parallel()
	for page, want := range map[string]string{"versions.md": "rolled back", "tenants.md": "deleted the tenant", "dead-letters.md": "discarded", "api.md": `"sent":1`} {
		t.Run(page, func(t *testing.T) {
			s := newSite(t)
			s.write("wasmworker.yaml", append(testkit.CodeBlocks(t, "docs/"+page, "yaml"), "workers: {invoices: {module: invoice.wasm}}")[0])
			s.saying("next.wasm", "next", abi.Ack)
			s.write("mended.json", `{"InvoiceId":7}`)
			h := s.listen()
			if page == "dead-letters.md" {
				s.must("{\"InvoiceId\":50}\n{\"InvoiceId\":100}\nnonsense", "send invoices --lines --id m")
				h.awaitMetric("dlq_depth", 3)
			}
			script := strings.Join(testkit.CodeBlocks(t, "docs/"+page, "sh"), "")
			// A reproduced failure fails.
			script = strings.NewReplacer("http://127.0.0.1:9470", h.URL, "invoke invoice.wasm", "invoke invoice.wasm || [ $? = 1 ]").Replace(script)
			assert.Contains(t, s.shell(script), want)
		})
	}
}

func TestProgramsOutsideTheRepositoryUseTheLibrary(t *testing.T) {
	s := newSite(t)
	s.saying("handler.wasm", "from the sandbox", abi.Ack)
	requirements, err := os.ReadFile(testkit.Path("go.mod"))
	require.NoError(t, err)
	const module = "github.com/wasmworker/wasmworker"
	s.write("go.mod", strings.Replace(string(requirements), module, "outside", 1)+fmt.Sprintf("require %s v0.0.0\nreplace %[1]s => %q\n", module, testkit.Path()))
	require.NoError(t, os.Symlink(testkit.Path("go.sum"), s.path("go.sum")))
	programs := testkit.CodeBlocks(t, "docs/library.md", "go")
	require.Len(t, programs, 2)

	s.write("main.go", programs[0])
	assert.Contains(t, s.shell("go run -buildvcs=false ."), "ack from the sandbox")

	s.write("main.go", programs[1])
	s.shell("go build -buildvcs=false -o native .")
	s.must(`"hello"`, "send greetings")
	native := exec.CommandContext(s.patience(), s.path("native"))
	native.Dir = s.Dir
	out, err := native.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, native.Start())
	line, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)
	assert.Equal(t, "attempt 1: \"hello\"\n", line)
	require.NoError(t, native.Process.Signal(syscall.SIGTERM))
	assert.NoError(t, native.Wait())
}

func TestTheDemoStaysUpWithALinkThatLogsIn(t *testing.T) {
	s := newSite(t)
	demo := s.Command(s.patience(), "demo", "--stay")
	out, err := demo.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, demo.Start())
	var link []string
	for lines := bufio.NewScanner(out); link == nil && lines.Scan(); {
		link = regexp.MustCompile(`(http://\S+)/#token=(\S+)`).FindStringSubmatch(lines.Text())
	}
	require.NotNil(t, link)
	assert.Contains(t, s.must("", "status --host "+link[1]+" --token "+link[2]).Stdout, "invoices")
	page, err := http.Get(link[1])
	require.NoError(t, err)
	defer page.Body.Close()
	assert.Contains(t, page.Header.Get("Content-Type"), "text/html")
	require.NoError(t, demo.Process.Signal(os.Interrupt))
	assert.NoError(t, demo.Wait())
}

func TestVersionAndCompletions(t *testing.T) {
	s := newSite(t)
	assert.Regexp(t, `^wasmworker \S+ \(go1`, s.must("", "version").Stdout)
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		assert.Contains(t, s.must("", "completion "+shell).Stdout, "wasmworker")
	}
	s.configure("")
	assert.Contains(t, s.must("", "__complete dlq s").Stdout, "summary")
	assert.Contains(t, s.must("", "__complete pause j").Stdout, "jobs\n")
	assert.Contains(t, s.must("", "__complete queue peek j").Stdout, "jobs.dlq\n")
}

func TestTheDeploymentExamplesOutlastTheDrain(t *testing.T) {
	s := newSite(t)
	read := func(file, pattern string) string {
		text, err := os.ReadFile(testkit.Path("deploy", file))
		require.NoError(t, err)
		return string(regexp.MustCompile(pattern).FindSubmatch(text)[1])
	}
	config := read("kubernetes.yaml", `(?s)wasmworker.yaml: \|\n(.*?)---`)
	s.write("wasmworker.yaml", strings.Replace(config, "/modules/handler.wasm", "puppet.wasm", 1))
	h := s.start()
	for _, probe := range []string{"startup", "liveness", "readiness"} {
		h.awaitReadiness(http.StatusOK)
		status, _ := h.request(http.MethodGet, read("kubernetes.yaml", probe+`Probe:\s+httpGet: \{path: (\S+),`), "")
		assert.Equal(t, http.StatusOK, status, probe)
	}
	h.drain()
	drain := int(h.await(`"msg":"draining"`)["timeout"].(float64) / 1e9)
	assert.Equal(t, fmt.Sprint(drain+15), read("kubernetes.yaml", `terminationGracePeriodSeconds: (\d+)`))
	assert.Equal(t, fmt.Sprint(drain+15), read("wasmworker.service", `TimeoutStopSec=(\d+)`))
}
