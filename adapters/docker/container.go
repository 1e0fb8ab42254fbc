package docker

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client/pkg/versions"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit"
	"github.com/parallel-cc/parallel-cc/core/advice"
)

const hostname = "sandbox"

// furnish adds to the user's files all that the sandbox has of its own.
func (l *launch) furnish(ctx context.Context) error {
	files := l.spec.Files
	// Other runs' folders stay out of sight, even under a grant.
	if state, err := filepath.EvalSymlinks(l.config.StateDir); err == nil {
		files.Hidden = append(slices.Clone(files.Hidden), state)
	}
	l.view = newView(files, l.folder, l.cover(), l.mountsLate)

	temp := "/tmp"
	if l.view.binds.at(temp) {
		temp = ownPath + temp
	}
	l.layout = guestkit.Layout{
		Workspace: l.view.workspace, Home: homePath, Env: []string{"TMPDIR=" + temp},
		KeepEnv: true, SharedLoopback: l.config.Network == networkHost,
	}
	own := binds{
		{source: l.folder.path("home"), target: homePath, isDir: true, ours: true, tmpfsBytes: l.tmpfsBytes()},
		{source: l.folder.path("tmp"), target: temp, isDir: true, ours: true, tmpfsBytes: l.tmpfsBytes()},
	}
	l.layout.Limits = l.guestLimits(own)
	if l.view.late.Len() > 0 {
		own = append(own, bind{source: l.view.cover, target: coverPath, readOnly: true})
	}
	if dir := l.spec.Cache.Dir; dir != "" {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return advice.Wrap(err, "cannot make the cache folder", stateHint)
		}
		own, l.layout.Cache = append(own, bind{source: dir, target: cachePath, isDir: true}), cachePath
	}
	if l.whyNotGuest == "" {
		own = append(own, bind{source: l.config.Executable, target: mountedGuest, readOnly: true})
	}
	etc, err := l.writeEtc(ctx)
	if err != nil {
		return err
	}
	for _, b := range append(own, etc...) {
		// A file of the host's that the user asked for wins.
		if !l.view.binds.at(b.target) {
			l.view.binds = append(l.view.binds, b)
		}
	}
	if err := l.checkVolumes(); err != nil {
		return err
	}
	return l.view.binds.prepare()
}

// cover returns what is mounted on a hidden file. It is no regular file, which
// git would commit as emptied. A socket cannot even be opened, but no virtual
// machine shares one; there the engine's own null device serves.
func (l *launch) cover() string {
	if socket := l.folder.path("hidden"); !l.engine.isDesktop() && (exists(socket) || makeSocket(socket) == nil) {
		return socket
	}
	return "/dev/null"
}

func (l *launch) writeEtc(ctx context.Context) (binds, error) {
	known, err := l.imageAccounts(ctx)
	if err != nil {
		return nil, err
	}
	known = known.with(l.user)
	files := [][2]string{{"passwd", known.Passwd}, {"group", known.Group}}
	if l.config.Network == networkNone {
		files = append(files, [2]string{"hosts", "127.0.0.1\tlocalhost " + hostname + "\n::1\tlocalhost\n"})
	}
	var etc binds
	for _, file := range files {
		source := l.folder.path(file[0])
		if err := os.WriteFile(source, []byte(file[1]), 0o644); err != nil {
			return nil, advice.Wrap(err, "cannot prepare the sandbox's folder", stateHint)
		}
		etc = append(etc, bind{source: source, target: "/etc/" + file[0], readOnly: true, ours: true})
	}
	return etc, nil
}

// checkVolumes refuses an image whose VOLUME would cover the user's files, take
// what is written there away with it, and leave its mount point behind.
func (l *launch) checkVolumes() error {
	if l.image.Config == nil {
		return nil
	}
	for volume := range l.image.Config.Volumes {
		volume = path.Clean("/" + volume)
		if parent, _, nested := l.view.binds.around(volume); nested && !parent.ours && !l.view.binds.at(volume) {
			return advice.New(fmt.Sprintf("the image %s declares a volume at %s, which would cover files in %s", l.config.Image, volume, parent.source),
				"Build the image without that VOLUME.")
		}
	}
	return nil
}

// baseConfig overrides all by which an image would run something, or create a folder.
func (l *launch) baseConfig(entrypoint ...string) *container.Config {
	return &container.Config{
		Image:      l.image.ID,
		Entrypoint: entrypoint,
		WorkingDir: "/",
		// The guest ignores SIGTERM, which would only delay `docker stop` and a shutdown.
		StopSignal:  "SIGKILL",
		Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
		Labels:      map[string]string{runLabel: string(l.spec.Run)},
	}
}

func (l *launch) containerConfig() *container.Config {
	program := mountedGuest
	if l.whyNotGuest != "" {
		program = imageGuest
	}
	config := l.baseConfig(program, guestkit.StreamArg)
	config.User = fmt.Sprintf("%d:%d", l.user.uid, l.user.gid)
	// With StdinOnce the engine closes the guest's input when the holder's connection ends.
	config.OpenStdin, config.StdinOnce = true, true
	config.AttachStdin, config.AttachStdout, config.AttachStderr = true, true, true
	// This keeps the loopback, and skips the slowest part of a start.
	config.NetworkDisabled = l.config.Network == networkNone
	if l.config.Network != networkHost {
		config.Hostname = hostname
	}
	return config
}

// confinedHostConfig is what all our containers that run have in common.
func (l *launch) confinedHostConfig() *container.HostConfig {
	config := &container.HostConfig{
		AutoRemove:     true,
		ReadonlyRootfs: true,
		CapDrop:        []string{"ALL"},
		SecurityOpt:    []string{"no-new-privileges"},
		IpcMode:        container.IPCModePrivate,
		Init:           new(false),
		// A log would keep every byte that passes, on the engine's disk.
		LogConfig: container.LogConfig{Type: "none"},
	}
	if l.engine.has("userns") {
		// A remapped uid could not write to the workspace.
		config.UsernsMode = "host"
	}
	if l.engine.has("selinux") {
		// The other way is to relabel the user's files for good.
		config.SecurityOpt = append(config.SecurityOpt, "label=disable")
	}
	return config
}

func (l *launch) hostConfig() *container.HostConfig {
	config := l.confinedHostConfig()
	config.NetworkMode, config.Resources = container.NetworkMode(l.config.Network), l.resources
	config.ShmSize, config.Tmpfs = l.spec.Policy.Limits.TempBytes, map[string]string{}
	if l.user.uid == 0 {
		// On the host, root may work in a folder of any owner.
		config.CapAdd = []string{"CHOWN", "DAC_OVERRIDE", "FOWNER"}
	}
	for _, gid := range l.user.groups {
		config.GroupAdd = append(config.GroupAdd, strconv.Itoa(gid))
	}
	if l.config.Network != networkHost {
		config.Sysctls = map[string]string{"net.ipv4.ip_unprivileged_port_start": "0"}
	}

	shallow := !l.engine.protectsSubmounts()
	for _, b := range l.view.binds {
		if b.tmpfsBytes != 0 {
			// The engine's default is noexec, under which `go test` and many installers fail.
			config.Tmpfs[b.target] = fmt.Sprintf("exec,size=%d,mode=755,uid=%d,gid=%d", b.tmpfsBytes, l.user.uid, l.user.gid)
			continue
		}
		config.Mounts = append(config.Mounts, mount.Mount{
			Type: mount.TypeBind, Source: b.source, Target: b.target, ReadOnly: b.readOnly,
			BindOptions: &mount.BindOptions{NonRecursive: b.readOnly && shallow},
		})
	}
	return config
}

// protectsSubmounts reports whether a read-only bind covers the mounts below it
// too. Otherwise they would stay writable, and must be left out.
func (e *engine) protectsSubmounts() bool {
	kernel, _, _ := strings.Cut(e.info.KernelVersion, "-")
	return versions.GreaterThanOrEqualTo(e.ClientVersion(), "1.45") && versions.GreaterThanOrEqualTo(kernel, "5.12")
}
