package hostexec

import (
	"runtime"
	"slices"
	"strings"
)

// LookupEnv finds a variable in environ as a child process would.
func LookupEnv(environ []string, name string) (string, bool) {
	for _, entry := range slices.Backward(environ) {
		key, value, ok := strings.Cut(entry, "=")
		if ok && (key == name || runtime.GOOS == "windows" && strings.EqualFold(key, name)) {
			return value, true
		}
	}
	return "", false
}

// Getenv is LookupEnv where unset and empty are the same.
func Getenv(environ []string, name string) string {
	value, _ := LookupEnv(environ, name)
	return value
}
