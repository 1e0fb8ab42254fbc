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

func TestImageUser(t *testing.T) {
	image := Files{
		Passwd: "root:x:0:0::/root:/bin/sh\nold:x:501:20::/:/bin/sh\nvscode:x:1000:1001::/home/vscode:/bin/bash\nshort:x\n",
		Group:  "disk:x:6:\nvscode:x:1001:\n",
	}
	is := is.New(t)
	for user, want := range map[string]Account{
		"": {}, "root": {}, "0:1001": {}, "missing": {}, "77": {}, "short": {},
		"vscode":      {"vscode", 1000, 1001, "/home/vscode"},
		"1000:2000":   {"vscode", 1000, 2000, "/home/vscode"},
		"vscode:disk": {"vscode", 1000, 6, "/home/vscode"},
		"old":         {"old", 501, 20, ""},
	} {
		got, ok := image.ImageUser(user, nil)
		is.Equal(got, want)
		is.Equal(ok, want != Account{})
	}
	vscode, _ := image.ImageUser("vscode", []string{"HOME=/opt/home/"})
	is.Equal(vscode.Home, "/opt/home")

	host := User{UID: 501, GID: 20}
	is.Equal(host.StandingInFor(vscode), User{UID: 501, GID: 20, Groups: []int{1001}, Name: "vscode"})
	is.Equal(host.StandingInFor(Account{Name: "vscode", GID: 6}).Groups, nil) // a system group
	is.Equal(User{}.StandingInFor(vscode), User{})
	is.Equal(image.With(host.StandingInFor(vscode), "/own").Passwd, "vscode:x:501:20::/own:/bin/bash\nroot:x:0:0::/root:/bin/sh\nold:x:501:20::/:/bin/sh\nshort:x\n")
}
