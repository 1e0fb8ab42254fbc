package docker

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// user is who commands run as. Files that they create must belong to the host's user.
type user struct {
	uid, gid int
	groups   []int
}

func (e *engine) user() user {
	switch {
	case e.has("rootless"), e.isDesktop() && strings.HasSuffix(e.DaemonHost(), "/.docker/desktop/docker.sock"):
		// Such an engine, like Docker Desktop for Linux, maps the host's user to root.
		return user{}
	case runtime.GOOS == "windows":
		return user{uid: 1000, gid: 1000}
	}
	u := user{uid: os.Getuid(), gid: os.Getgid()}
	if runtime.GOOS == "linux" {
		// A shared project may be writable only through one of these.
		u.groups, _ = os.Getgroups()
	}
	return u
}

// userName is for a uid that the image has no name for.
const userName = "parallel-cc"

// accounts are the contents of /etc/passwd and /etc/group.
type accounts struct{ Passwd, Group string }

// with returns the image's accounts, with u at home in the sandbox's HOME.
func (a accounts) with(u user) accounts {
	users := entries(a.Passwd)
	own := []string{userName, "x", strconv.Itoa(u.uid), strconv.Itoa(u.gid), "", homePath, "/bin/sh"}
	if i := indexOfID(users, u.uid); i < 0 {
		users = append(users, own)
	} else {
		own[0] = cmp.Or(users[i][0], userName)
		if shell := users[i][len(users[i])-1]; strings.HasSuffix(shell, "sh") {
			own[len(own)-1] = shell
		}
		users[i] = own
	}

	groups := entries(a.Group)
	for _, gid := range append([]int{u.gid}, u.groups...) {
		if indexOfID(groups, gid) < 0 {
			groups = append(groups, []string{fmt.Sprintf("group%d", gid), "x", strconv.Itoa(gid), ""})
		}
	}
	return accounts{Passwd: format(users), Group: format(groups)}
}

func entries(file string) [][]string {
	var all [][]string
	for line := range strings.Lines(file) {
		all = append(all, strings.Split(strings.TrimSuffix(line, "\n"), ":"))
	}
	return all
}

func indexOfID(entries [][]string, id int) int {
	return slices.IndexFunc(entries, func(fields []string) bool { return len(fields) > 2 && fields[2] == strconv.Itoa(id) })
}

func format(entries [][]string) string {
	var file strings.Builder
	for _, fields := range entries {
		file.WriteString(strings.Join(fields, ":") + "\n")
	}
	return file.String()
}
