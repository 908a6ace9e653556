//go:build software

package servers_test

import (
	"fmt"
	"os"
	"strconv"
	"testing"

	"supervisor/test/harness"
)

func TestPlaywrightReachesTheShellsDevServer(t *testing.T) {
	harness.Need(t, "/usr/bin/chromium")
	everywhere(t, func(h *host) {
		h.install()
		port, other := harness.FreePort(h), h.site("another page")
		h.write("work/site/index.html", `<script>document.write("<h1>" + 6 * 7 + " from the jail</h1>")</script>`)
		h.configure(fromNpm("browser", "playwright-mcp", fmt.Sprintf(`hosts = ["localhost:%d"]`, port),
			`args = ["--headless", "--isolated", "--timeout-action", "60000", "--no-sandbox", "--executable-path", "/usr/bin/chromium"]`))
		s := h.serve("--publish", strconv.Itoa(port))
		s.call("process_start", s.command(fmt.Sprintf("exec python3 -m http.server -b 127.0.0.1 -d site %d", port)))
		url := fmt.Sprintf("http://localhost:%d/", port)
		harness.Eventually(h, "the dev server answers", func() bool { return h.Shell("curl -sf "+url).Status == 0 })

		s.call("browser_browser_navigate", args{"url": url})
		harness.Want(h, s.call("browser_browser_snapshot", args{}), "42 from the jail")
		s.call("browser_browser_take_screenshot", args{"type": "png"})
		if text, ok := s.try("browser_browser_navigate", args{"url": "http://" + other}); ok {
			h.Errorf("it reaches a port that its config does not allow: %s", text)
		}
	})
}

const buildWheel = `cd "$TOP"
mkdir -p wheel/probe-1.0.dist-info registry/simple/probe
cp bin/probe wheel/probe.py
cd wheel/probe-1.0.dist-info
printf 'Metadata-Version: 2.1\nName: probe\nVersion: 1.0\n' > METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > WHEEL
printf '[console_scripts]\nprobe = probe:main\n' > entry_points.txt
touch RECORD
cd ..
name=probe-1.0-py3-none-any.whl
python3 -m zipfile -c ../registry/$name *
echo "<html><a href='/$name'>$name</a></html>" > ../registry/simple/probe/index.html`

func TestUvxFetchesAServerAndThenRunsItFromItsCache(t *testing.T) {
	const uv = "../../.tools/software/uv_programs"
	if _, err := os.Stat(uv); err != nil {
		harness.Missing(t, `uv; run "scripts/install-tools software"`)
	}
	everywhere(t, func(h *host) {
		h.must(os.CopyFS(h.Top+"/uv", os.DirFS(uv)))
		h.Env[0] += ":" + h.Top + "/uv"
		h.Must(buildWheel)
		h.fetchesOnce("pypi.org", "@pypi", `command = "uvx probe"`)
	})
}
