package registries

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/parallel-cc/parallel-cc/core/policy"
)

const (
	// sparsePrefix marks an index that is served as plain files, not by git.
	sparsePrefix = "sparse+"
	// noRustupDownload stops rustup's shim from fetching a toolchain only to be asked.
	noRustupDownload = "RUSTUP_AUTO_INSTALL=0"
	indexTimeout     = 5 * time.Second
	maxIndexConfig   = 64 << 10
)

// builtInCargoHost learns the host of cargo's own index, which no command prints. It lets
// a cargo without settings search through a proxy that notes the request and refuses it.
func builtInCargoHost(ctx context.Context, h host, cargo string) (string, error) {
	home, err := os.MkdirTemp("", "parallel-cc-cargo-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(home)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	// Other users of the machine can reach the port, and must not be able to name the host.
	proxy := url.URL{Scheme: "http", Host: listener.Addr().String(), User: url.UserPassword("cargo", rand.Text())}
	login := "Basic " + base64.StdEncoding.EncodeToString([]byte(proxy.User.String()))
	asked := make(chan string, 1)
	server := http.Server{ReadHeaderTimeout: indexTimeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Proxy-Authorization")), []byte(login)) == 1 {
			select {
			case asked <- r.URL.Hostname():
			default:
			}
		}
		w.WriteHeader(http.StatusForbidden)
	})}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	_, _ = h.output(ctx, []string{
		"CARGO_HOME=" + home, "CARGO_HTTP_PROXY=" + proxy.String(), "NO_PROXY=", "no_proxy=", noRustupDownload,
		"CARGO_NET_RETRY=0", "CARGO_NET_OFFLINE=false", "CARGO_NET_GIT_FETCH_WITH_CLI=false",
	}, cargo, "search", "--registry", cargoDefaultSource, "any")
	select {
	case name := <-asked:
		return name, nil
	default:
		return "", errors.New("it names no registry")
	}
}

// allowCargoIndex allows an index, and the host from which it says to download.
// It returns the index without credentials, or "" if that is no HTTP server.
func (a *answer) allowCargoIndex(ctx context.Context, h host, index string) string {
	address, isSparse := strings.CutPrefix(index, sparsePrefix)
	if address = a.allow(address); address == "" || !isSparse {
		return address
	}
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	a.Partial = a.Partial || h.offline
	// Where the registry cannot be asked, or wants a login, cargo may have kept its answer.
	kept := filepath.Join(h.cargoHome(), "registry", "index")
	a.Files = append(a.Files, kept)
	config := h.fetch(ctx, u.JoinPath("config.json"))
	if copies, _ := filepath.Glob(filepath.Join(kept, u.Hostname()+"-*", "config.json")); config == "" && len(copies) > 0 {
		config = h.read(copies[0])
	}
	var says struct{ DL string }
	if json.Unmarshal([]byte(config), &says) != nil {
		return sparsePrefix + address
	}
	// What follows a marker such as {crate} is of no use here.
	downloads, _, _ := strings.Cut(says.DL, "{")
	// A distant server must not open the host's own ports, or its local network.
	if d, err := url.Parse(downloads); err == nil && (isPrivate(u) || !isPrivate(d)) {
		a.allow(downloads)
	}
	return sparsePrefix + address
}

func isPrivate(u *url.URL) bool {
	host, err := policy.ParseHost(u.Hostname())
	return err == nil && host.IsPrivate()
}

// fetch returns a small document from a registry, by way of the user's proxy. It is "" after any failure.
func (h host) fetch(ctx context.Context, u *url.URL) string {
	if h.offline {
		return ""
	}
	either := func(name string) string { return cmp.Or(h.getenv(name), h.getenv(strings.ToLower(name))) }
	proxies := httpproxy.Config{HTTPProxy: either("HTTP_PROXY"), HTTPSProxy: either("HTTPS_PROXY"), NoProxy: either("NO_PROXY")}
	client := http.Client{Timeout: indexTimeout, Transport: &http.Transport{
		DisableKeepAlives: true,
		Proxy:             func(r *http.Request) (*url.URL, error) { return proxies.ProxyFunc()(r.URL) },
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return ""
	}
	response, err := client.Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxIndexConfig))
	if err != nil || response.StatusCode != http.StatusOK {
		return ""
	}
	return string(body)
}
