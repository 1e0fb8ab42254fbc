// Package daemon plays envd, the daemon in an E2B VM, with the habits that were
// observed on version 0.6.13. It shares no code with the adapter's client, so
// that one mistake cannot hide in both.
package daemon

import (
	"encoding/json"
	"net/http"
	"path"
	"sync"
)

// Version is the envd release that the package follows.
const Version = "0.6.13"

// User is the only account.
const User = "user"

// Daemon is the HTTP handler. It confines nothing itself.
type Daemon struct {
	token, home string
	env         []string
	routes      *http.ServeMux
	// crash stands for the real daemon's panic.
	crash func()

	mu        sync.Mutex
	processes map[int]*process
}

// New returns a daemon whose processes start from env, in home.
func New(token, home string, env []string, crash func()) *Daemon {
	d := &Daemon{token: token, home: home, env: env, crash: crash, routes: http.NewServeMux(), processes: map[int]*process{}}
	for route, handler := range map[string]http.HandlerFunc{
		"GET /files":                          d.download,
		"POST /files":                         d.upload,
		"POST /process.Process/Start":         streaming(d.start),
		"POST /process.Process/Connect":       streaming(d.connect),
		"POST /process.Process/StreamInput":   streaming(d.streamInput),
		"POST /process.Process/List":          unary(d.list),
		"POST /process.Process/SendInput":     unary(d.sendInput),
		"POST /process.Process/CloseStdin":    unary(d.closeStdin),
		"POST /process.Process/SendSignal":    unary(d.sendSignal),
		"POST /process.Process/Update":        unary(d.update),
		"POST /filesystem.Filesystem/Stat":    unary(d.stat),
		"POST /filesystem.Filesystem/MakeDir": unary(d.makeDir),
		"POST /filesystem.Filesystem/Move":    unary(d.move),
		"POST /filesystem.Filesystem/Remove":  unary(d.remove),
		"POST /filesystem.Filesystem/ListDir": unary(d.listDir),
	} {
		d.routes.Handle(route, handler)
	}
	return d
}

func (d *Daemon) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.Path == "/health":
		w.WriteHeader(http.StatusNoContent)
	case r.Header.Get("X-Access-Token") != d.token:
		Refuse(w, http.StatusUnauthorized, "unauthorized access, please provide a valid access token")
	default:
		d.routes.ServeHTTP(w, r)
	}
}

func (d *Daemon) resolve(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(d.home, name)
}

// Reply answers with a JSON document.
func Reply[Body any](w http.ResponseWriter, status int, body Body) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// Refuse answers with the error that E2B gives outside RPCs, whose code is a number.
func Refuse(w http.ResponseWriter, status int, message string) {
	Reply(w, status, struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
	}{status, message})
}
