package accounts

import (
	"testing"

	"github.com/matryer/is"
	"github.com/moby/moby/api/types/system"

	"github.com/parallel-cc/parallel-cc/adapters/docker/internal/engine"
)

func TestAccountsKeepTheImagesOwn(t *testing.T) {
	is := is.New(t)
	const home = "/parallel-cc/home"
	image := Files{Passwd: "root:x:0:0::/root:/bin/bash\nnode:x:1000:1000::/home/node:/sbin/nologin", Group: "root:x:0:\n"}
	is.Equal(image.With(User{UID: 1000, GID: 20, Groups: []int{0, 20}}, home), Files{
		Passwd: "root:x:0:0::/root:/bin/bash\nnode:x:1000:20::/parallel-cc/home:/bin/sh\n",
		Group:  "root:x:0:\ngroup20:x:20:\n",
	})
	is.Equal(image.With(User{}, home).Passwd, "root:x:0:0::/parallel-cc/home:/bin/bash\nnode:x:1000:1000::/home/node:/sbin/nologin\n")
}

func TestRootlessEngineRunsAsItsRoot(t *testing.T) {
	e := &engine.Engine{System: system.Info{SecurityOptions: []string{"name=seccomp,profile=default", "name=rootless"}}}
	is.New(t).True(e.Has("rootless") && !e.Has("userns") && UserOn(e).UID == 0 && UserOn(e).Groups == nil)
}
