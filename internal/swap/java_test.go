//go:build software

package swap

import (
	"net/http"
	"testing"

	"supervisor/test/harness"
	"supervisor/test/network/servers"
)

func TestJavaOpensTheTrustStore(t *testing.T) {
	t.Parallel()
	harness.Need(t, "javac", "keytool")
	authority := servers.NewAuthority(t)
	r := newRig(t, "localhost:443", authority.HTTPS(http.NotFoundHandler(), "localhost"), authority.Pool)
	got := r.shell(`cat > Get.java <<-'END'
		class Get {
			public static void main(String[] urls) throws Exception {
				for (var url : urls) System.out.println(((java.net.HttpURLConnection) new java.net.URL(url).openConnection()).getResponseCode());
			}
		}
		END
		java -Djavax.net.ssl.trustStore=ca.jks Get.java "https://localhost:$PORT/" "https://127.0.0.1:$PORT/"
		keytool -list -keystore ca.jks -storepass changeit | grep -c trustedCertEntry`)
	if got != "404\n404\n2" {
		t.Errorf("got %q", got)
	}
}
