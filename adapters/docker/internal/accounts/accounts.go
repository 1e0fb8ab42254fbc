// Package accounts chooses the user that commands run as, and adds it to an image's /etc/passwd and /etc/group.
package accounts

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/parallel-cc/parallel-cc/adapters/docker/internal/engine"
)

// User is who commands run as. Files that they create must belong to the host's user.
type User struct {
	UID, GID int
	Groups   []int
	// Name, if set, is the image's account that this user stands in for.
	Name string
}

// UserOn returns the user for containers on an engine.
func UserOn(e *engine.Engine) User {
	switch {
	case e.Has("rootless"), e.IsDesktop() && strings.HasSuffix(e.DaemonHost(), "/.docker/desktop/docker.sock"):
		// Such an engine, like Docker Desktop for Linux, maps the host's user to root.
		return User{}
	case runtime.GOOS == "windows":
		return User{UID: 1000, GID: 1000}
	}
	u := User{UID: os.Getuid(), GID: os.Getgid()}
	if runtime.GOOS == "linux" {
		// A shared project may be writable only through one of these.
		u.Groups, _ = os.Getgroups()
	}
	return u
}

// UserName is for a uid that the image has no name for.
const UserName = "parallel-cc"

// Files are the contents of /etc/passwd and /etc/group.
type Files struct{ Passwd, Group string }

// With returns the image's accounts, with an entry for u whose home is home.
func (a Files) With(u User, home string) Files {
	users := entries(a.Passwd)
	own := []string{UserName, "x", strconv.Itoa(u.UID), strconv.Itoa(u.GID), "", home, "/bin/sh"}
	i := indexOfID(users, u.UID)
	if named := indexOfName(users, u.Name); named >= 0 {
		// The first entry with a uid gives it its name.
		users, i = slices.Concat(users[named:named+1], users[:named], users[named+1:]), 0
	}
	if i < 0 {
		users = append(users, own)
	} else {
		own[0] = cmp.Or(users[i][0], UserName)
		if shell := users[i][len(users[i])-1]; strings.HasSuffix(shell, "sh") {
			own[len(own)-1] = shell
		}
		users[i] = own
	}

	groups := entries(a.Group)
	for _, gid := range append([]int{u.GID}, u.Groups...) {
		if indexOfID(groups, gid) < 0 {
			groups = append(groups, []string{fmt.Sprintf("group%d", gid), "x", strconv.Itoa(gid), ""})
		}
	}
	return Files{Passwd: format(users), Group: format(groups)}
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

func indexOfName(entries [][]string, name string) int {
	return slices.IndexFunc(entries, func(fields []string) bool { return name != "" && fields[0] == name })
}

func format(entries [][]string) string {
	var file strings.Builder
	for _, fields := range entries {
		file.WriteString(strings.Join(fields, ":") + "\n")
	}
	return file.String()
}
