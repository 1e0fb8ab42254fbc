package docker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-connections/tlsconfig"
	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"

	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/hostexec"
)

// engine is a Docker engine that has answered.
type engine struct {
	*client.Client
	info     system.Info
	patience patience
}

const restartHint = "Restart Docker, then try again."

var errSilent = errors.New("the Docker engine does not answer")

// connect returns the first engine that answers.
func (p *Provider) connect(ctx context.Context) (*engine, error) {
	endpoints, err := p.endpoints()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, p.patience.answer, errSilent)
	defer cancel()

	var telling error
	for _, at := range endpoints {
		e, err := p.greet(ctx, at)
		if err == nil {
			p.config.Log.Debug("found a Docker engine", "host", at.host, "version", e.info.ServerVersion)
			return e, nil
		}
		if telling == nil && !errors.Is(err, errNoSocket) {
			telling = err
		}
	}
	switch {
	case telling != nil:
		return nil, telling
	case p.config.hasDockerProgram():
		return nil, notRunning(endpoints[0].host)
	default:
		return nil, advice.New("Docker is not installed: there is no docker program, and no socket at "+endpoints[0].host,
			"Install Docker Engine, Docker Desktop or Podman, or set DOCKER_HOST to the socket of one.")
	}
}

var errNoSocket = errors.New("no socket")

func (p *Provider) greet(ctx context.Context, at endpoint) (*engine, error) {
	api, err := at.client()
	if err != nil {
		return nil, err
	}
	e := &engine{Client: api, patience: p.patience}
	if _, err = api.Ping(ctx, client.PingOptions{NegotiateAPIVersion: true}); err == nil {
		var result client.SystemInfoResult
		result, err = api.Info(ctx, client.InfoOptions{})
		e.info = result.Info
	}
	switch {
	case err != nil:
		err = e.unreachable(ctx, err)
	case e.info.OSType != "linux":
		err = advice.New("the Docker engine runs "+e.info.OSType+" containers", "Switch it to Linux containers.")
	default:
		return e, nil
	}
	_ = api.Close()
	return nil, err
}

func (at endpoint) client() (*client.Client, error) {
	scheme, _, _ := strings.Cut(at.host, "://")
	if !slices.Contains([]string{"unix", "npipe", "tcp"}, scheme) {
		return nil, advice.New(fmt.Sprintf("the Docker engine at %q cannot be used: it must be on this machine, to mount the workspace", at.host),
			"Set DOCKER_HOST or DOCKER_CONTEXT to a local engine, or run parallel-cc on that machine.")
	}
	var options []client.Opt
	if at.tls != nil && scheme == "tcp" {
		config, err := tlsconfig.Client(*at.tls)
		if err != nil {
			return nil, advice.Wrap(err, "cannot load the certificates for "+at.host, "Check ca.pem, cert.pem and key.pem in DOCKER_CERT_PATH or the Docker context.")
		}
		options = append(options, client.WithHTTPClient(&http.Client{Transport: &http.Transport{TLSClientConfig: config}, CheckRedirect: client.CheckRedirect}))
	}
	api, err := client.New(append(options, client.WithHost(at.host))...)
	if err != nil {
		return nil, advice.Wrap(err, fmt.Sprintf("%q is not the address of a Docker engine", at.host), "Write DOCKER_HOST as unix:///path/to/docker.sock.")
	}
	return api, nil
}

// unreachable dials anew, because the client's errors do not keep their cause.
func (e *engine) unreachable(ctx context.Context, failure error) error {
	host := e.DaemonHost()
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return e.silent()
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

func (e *engine) silent() error {
	return advice.Wrap(errSilent, e.DaemonHost(), restartHint)
}

func (c Config) hasDockerProgram() bool {
	return slices.ContainsFunc([]string{"docker", "dockerd", "podman"}, func(name string) bool {
		_, err := hostexec.Find(name, c.getenv("PATH"), nil)
		return err == nil
	})
}

// watch returns a context that ends once the engine has answered no ping for
// that long. It counts pings, not time, so a machine that slept loses only one.
func (e *engine) watch(parent context.Context, silence time.Duration) (context.Context, context.CancelFunc) {
	const pings = 4
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		for missed := -1; missed < pings && ctx.Err() == nil; missed++ {
			round, end := context.WithTimeout(ctx, silence/pings)
			// The first round only waits: nearly every call is over by then.
			if missed >= 0 && e.answers(round) {
				missed = -1
			}
			<-round.Done()
			end()
		}
		cancel(e.silent())
	}()
	return ctx, func() { cancel(nil) }
}

func (e *engine) answers(ctx context.Context) bool {
	_, err := e.Ping(ctx, client.PingOptions{})
	return err == nil
}

// call runs one step, which neither a frozen engine nor a stuck one can hang.
func (e *engine) call(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, e.patience.call, e.silent())
	defer cancel()
	ctx, stop := e.watch(ctx, e.patience.answer)
	defer stop()
	return causeOr(ctx, step(ctx))
}

// causeOr prefers the reason why ctx ended to the failure that followed from it.
func causeOr(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (e *engine) has(securityOption string) bool {
	return slices.ContainsFunc(e.info.SecurityOptions, func(option string) bool {
		return strings.HasPrefix(option, "name="+securityOption)
	})
}

func (e *engine) isDesktop() bool { return e.info.OperatingSystem == "Docker Desktop" }
