//go:build unix

package guest

import (
	"os"
	"slices"
	"strings"

	"github.com/parallel-cc/parallel-cc/adapters/guestkit/internal/wire"
)

// environment is a command's NAME=VALUE entries. It has one for each name, as
// programs disagree on which of two counts.
type environment []string

// newEnvironment lays the holder's entries over the image's, and then merges each wire.Addition in.
func newEnvironment(image, given []string) environment {
	var env, stated, additions environment
	for _, entry := range image {
		env.put(entry)
	}
	for _, entry := range given {
		if addition, ok := strings.CutPrefix(entry, wire.Addition); ok {
			additions = append(additions, addition)
		} else {
			env.put(entry)
			stated = append(stated, entry)
		}
	}
	hostname, _ := os.Hostname()
	for _, addition := range additions {
		name, ours, _ := strings.Cut(strings.ReplaceAll(addition, wire.HostnameWord, hostname), "=")
		switch {
		case name == "NO_PROXY":
			// Tools differ in which spelling they prefer, so both get the whole list.
			list := joinHosts(ours, env.get("NO_PROXY"), env.get("no_proxy"))
			env.put("NO_PROXY=" + list)
			env.put("no_proxy=" + list)
		case stated.index(name) >= 0:
			// The later of two options wins. The user's outrank ours, and ours an
			// image's, which may name a proxy that the sandbox cannot reach.
			env.put(name + "=" + strings.TrimSpace(ours+" "+env.get(name)))
		default:
			env.put(name + "=" + strings.TrimSpace(env.get(name)+" "+ours))
		}
	}
	return env
}

func (e environment) index(name string) int {
	return slices.IndexFunc(e, func(entry string) bool {
		own, _, _ := strings.Cut(entry, "=")
		return own == name
	})
}

func (e environment) get(name string) string {
	i := e.index(name)
	if i < 0 {
		return ""
	}
	_, value, _ := strings.Cut(e[i], "=")
	return value
}

func (e *environment) put(entry string) {
	name, _, _ := strings.Cut(entry, "=")
	if i := e.index(name); i >= 0 {
		(*e)[i] = entry
	} else {
		*e = append(*e, entry)
	}
}

// searchPath is where execvp would look for a program.
func (e environment) searchPath() string {
	if e.index("PATH") < 0 {
		return "/usr/local/bin:/usr/bin:/bin"
	}
	return e.get("PATH")
}

// joinHosts makes one list of several in the form of NO_PROXY.
func joinHosts(lists ...string) string {
	var hosts []string
	for host := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		switch host = strings.TrimSpace(host); {
		case host == "*":
			return host // curl and Python understand it only by itself.
		case host != "" && !slices.Contains(hosts, host):
			hosts = append(hosts, host)
		}
	}
	return strings.Join(hosts, ",")
}
