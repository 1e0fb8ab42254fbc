package guestkit

import (
	_ "embed" // for the Node preload
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/internal/wire"
	"github.com/parallel-cc/parallel-cc/core/policy"
)

//go:embed node-fetch.cjs
var nodePreload string

func nodePreloadPath(layout Layout) string { return path.Join(layout.privateDir(), ".node-fetch.cjs") }

// proxyEnv returns what the common tools need to find the proxy.
func proxyEnv(p policy.Policy, layout Layout, port uint16, token string) []string {
	url := fmt.Sprintf("http://127.0.0.1:%d", port)
	if token != "" {
		url = fmt.Sprintf("http://sandbox:%s@127.0.0.1:%d", token, port)
	}
	direct := "localhost,127.0.0.1,::1,0.0.0.0"
	// On a shared loopback, only the proxy can put a secret into a request to localhost.
	if layout.SharedLoopback && slices.ContainsFunc(p.Secrets, isForLocalhost) {
		direct = ""
	}
	preload := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(nodePreloadPath(layout))

	env := append(javaEnv(layout, port),
		addition("NO_PROXY", direct),
		"NODE_USE_ENV_PROXY=1", addition("NODE_OPTIONS", `--require "`+preload+`"`),
		wire.WrappersVariable+"="+path.Join(layout.privateDir(), ".wrappers"),
	)
	// ALL_PROXY is not the SOCKS address, on which Python's HTTP clients stop
	// unless an extra package is installed. The same port serves both.
	for _, name := range []string{"HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"} {
		env = append(env, name+"="+url)
	}
	return env
}

// addition is an entry that the guest merges with the user's or the image's value of that variable.
func addition(name, value string) string { return wire.Addition + name + "=" + value }

func isForLocalhost(secret policy.Secret) bool {
	return slices.ContainsFunc(secret.Hosts, func(rule policy.HostRule) bool { return rule.Host.IsLocalhost() })
}
