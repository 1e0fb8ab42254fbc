package docker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/docker/go-units"
	"github.com/moby/moby/api/pkg/authconfig"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/api/types/jsonstream"
	"github.com/moby/moby/client"

	"github.com/parallel-cc/parallel-cc/core/advice"
)

// obtainImage returns an image, which it pulls if the engine lacks it. No
// credential helper is taken from an untrusted folder.
func (p *Provider) obtainImage(ctx context.Context, e *engine, name string, untrusted []string, notify func(string)) (image.InspectResponse, error) {
	found, err := e.inspectImage(ctx, name)
	if !cerrdefs.IsNotFound(err) {
		return found, err
	}
	if err := checkPullable(name); err != nil {
		return found, err
	}
	if err := p.pull(ctx, e, name, untrusted, notify); err != nil {
		return found, advice.Wrap(err, "cannot pull the image "+name, "Check its name and the network, and run `docker login` if it is private.")
	}
	return e.inspectImage(ctx, name)
}

func (e *engine) inspectImage(ctx context.Context, name string) (image.InspectResponse, error) {
	var result client.ImageInspectResult
	err := e.call(ctx, func(ctx context.Context) (err error) {
		result, err = e.ImageInspect(ctx, name)
		return err
	})
	if err != nil {
		err = advice.Wrap(err, "cannot look up the image "+name, restartHint)
	}
	return result.InspectResponse, err
}

// checkPullable refuses the default image, whose name anyone could own in a registry.
func checkPullable(name string) error {
	named, err := reference.ParseNormalizedNamed(name)
	if err != nil {
		return advice.New("the engine has no image "+name, "Choose one that `docker images` shows, or give a name that can be pulled.")
	}
	if reference.FamiliarString(reference.TagNameOnly(named)) == defaultImage {
		return advice.New("the image "+defaultImage+" has not been built", "Run `parallel-cc image build`, or choose another image with --docker-image.")
	}
	return nil
}

// pull takes as long as the engine reports progress.
func (p *Provider) pull(ctx context.Context, e *engine, name string, untrusted []string, notify func(string)) error {
	notify("pulling the image " + name)
	login, err := p.config.login(ctx, name, untrusted)
	if err != nil {
		notify(fmt.Sprintf("pulling without a login: %v", err))
	}
	auth, err := authconfig.Encode(login)
	if err != nil {
		return err
	}

	ctx, stop := e.watch(ctx, p.patience.running)
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(p.patience.call, func() { cancel(fmt.Errorf("no progress for %s", p.patience.call)) })
	defer stalled.Stop()

	body, err := e.ImagePull(ctx, name, client.ImagePullOptions{RegistryAuth: auth})
	if err != nil {
		return causeOr(ctx, err)
	}
	progress := pullProgress{layers: map[string]jsonstream.Progress{}}
	err = readMessages(body, func(message jsonstream.Message) {
		stalled.Reset(p.patience.call)
		if line, due := progress.update(message, time.Now()); due {
			notify("pulling " + name + ": " + line)
		}
	})
	return causeOr(ctx, err)
}

// readMessages follows a pull or a build, and closes body. Both report their
// failure in the stream, after a status of 200.
func readMessages(body io.ReadCloser, each func(jsonstream.Message)) error {
	defer body.Close()
	for decoder := json.NewDecoder(body); ; {
		var message jsonstream.Message
		switch err := decoder.Decode(&message); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case message.Error != nil:
			return errors.New(message.Error.Message)
		}
		each(message)
	}
}

// pullProgress sums up the layers, in lines few enough for a log.
type pullProgress struct {
	layers map[string]jsonstream.Progress
	next   time.Time
}

func (p *pullProgress) update(message jsonstream.Message, now time.Time) (line string, due bool) {
	if message.Progress == nil || message.Progress.Current == 0 {
		return "", false
	}
	if message.Status == "Downloading" {
		p.layers[message.ID] = *message.Progress
	}
	if now.Before(p.next) {
		return "", false
	}
	p.next = now.Add(3 * time.Second)
	if message.Status != "Downloading" {
		return "unpacking", true
	}
	var done, total int64
	for _, layer := range p.layers {
		done, total = done+layer.Current, total+max(layer.Total, layer.Current)
	}
	return units.HumanSize(float64(done)) + " of " + units.HumanSize(float64(total)), true
}
