package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/docker/go-connections/tlsconfig"
	"github.com/moby/moby/client"

	"github.com/parallel-cc/parallel-cc/adapters/docker/internal/cliconfig"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/hostexec"
)

// Connect returns the first engine that answers.
func Connect(ctx context.Context, cli cliconfig.Config, usualHosts []string, timeouts Timeouts, log *slog.Logger) (*Engine, error) {
	endpoints, err := cli.Endpoints(usualHosts)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeouts.Ping, ErrNoAnswer)
	defer cancel()

	// Most of the usual sockets are absent, so any other failure says more.
	var firstFailure error
	for _, at := range endpoints {
		e, err := dial(ctx, at, timeouts, log)
		if err == nil {
			log.Debug("found a Docker engine", "host", at.Host, "version", e.System.ServerVersion)
			return e, nil
		}
		if firstFailure == nil && !errors.Is(err, errNoSocket) {
			firstFailure = err
		}
	}
	switch {
	case firstFailure != nil:
		return nil, firstFailure
	case hasDockerProgram(cli):
		return nil, notRunning(endpoints[0].Host)
	default:
		return nil, advice.New("Docker is not installed: there is no docker program, and no socket at "+endpoints[0].Host,
			"Install Docker Engine, Docker Desktop or Podman, or set DOCKER_HOST to the socket of one.")
	}
}

var errNoSocket = errors.New("no socket")

func dial(ctx context.Context, at cliconfig.Endpoint, timeouts Timeouts, log *slog.Logger) (*Engine, error) {
	api, err := newClient(at)
	if err != nil {
		return nil, err
	}
	e := &Engine{Client: api, Timeouts: timeouts, log: log}
	if _, err = api.Ping(ctx, client.PingOptions{NegotiateAPIVersion: true}); err == nil {
		var result client.SystemInfoResult
		result, err = api.Info(ctx, client.InfoOptions{})
		e.System = result.Info
	}
	switch {
	case err != nil:
		err = e.unreachable(ctx, err)
	case e.System.OSType != "linux":
		err = advice.New("the Docker engine runs "+e.System.OSType+" containers", "Switch it to Linux containers.")
	default:
		return e, nil
	}
	_ = api.Close()
	return nil, err
}

func newClient(at cliconfig.Endpoint) (*client.Client, error) {
	scheme, _, _ := strings.Cut(at.Host, "://")
	if !slices.Contains([]string{"unix", "npipe", "tcp"}, scheme) {
		return nil, advice.New(fmt.Sprintf("the Docker engine at %q cannot be used: it must be on this machine, to mount the workspace", at.Host),
			"Set DOCKER_HOST or DOCKER_CONTEXT to a local engine, or run parallel-cc on that machine.")
	}
	var options []client.Opt
	if at.TLS != nil && scheme == "tcp" {
		config, err := tlsconfig.Client(*at.TLS)
		if err != nil {
			return nil, advice.Wrap(err, "cannot load the certificates for "+at.Host, "Check ca.pem, cert.pem and key.pem in DOCKER_CERT_PATH or the Docker context.")
		}
		options = append(options, client.WithHTTPClient(&http.Client{Transport: &http.Transport{TLSClientConfig: config}, CheckRedirect: client.CheckRedirect}))
	}
	api, err := client.New(append(options, client.WithHost(at.Host))...)
	if err != nil {
		return nil, advice.Wrap(err, fmt.Sprintf("%q is not the address of a Docker engine", at.Host), "Write DOCKER_HOST as unix:///path/to/docker.sock.")
	}
	return api, nil
}

// unreachable says why an engine cannot be reached. It dials again, because the client's errors do not keep their cause.
func (e *Engine) unreachable(ctx context.Context, failure error) error {
	host := e.DaemonHost()
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return e.noAnswer()
	}
	conn, err := e.Dialer()(ctx)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err == nil:
		_ = conn.Close()
		return advice.Wrap(failure, "cannot talk to the Docker engine at "+host, "Check that `docker version` works, and shows an engine of 19.03 or later.")
	case errors.Is(err, fs.ErrNotExist):
		return errNoSocket
	case errors.Is(err, fs.ErrPermission):
		return advice.New("permission denied on the Docker socket "+host,
			"Join the socket's group (`sudo usermod -aG docker $USER`) and log in again, or use rootless Docker.")
	case strings.Contains(err.Error(), "refused"):
		return notRunning(host)
	default:
		return advice.Wrap(err, "cannot connect to the Docker engine at "+host, "Check DOCKER_HOST and the TLS settings, and that `docker version` works.")
	}
}

func notRunning(host string) error {
	return advice.New("Docker is not running: nothing listens at "+host,
		"Start it: `sudo systemctl start docker`, Docker Desktop, or `systemctl --user start podman.socket`.")
}

func hasDockerProgram(cli cliconfig.Config) bool {
	return slices.ContainsFunc([]string{"docker", "dockerd", "podman"}, func(name string) bool {
		_, err := hostexec.Find(name, cli.Getenv("PATH"), nil)
		return err == nil
	})
}
