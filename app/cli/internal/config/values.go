package config

import (
	"fmt"
	"log/slog"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/distribution/reference"
	"github.com/docker/go-units"

	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/policy"
)

func isNot(v value, what, hint string) error {
	return advice.New(fmt.Sprintf("%q is not %s", v.text, what), hint)
}

func word(v value) (string, string, error) { return v.text, v.text, nil }

// address shows a URL without the parts that may hold a password or token.
func address(v value) (string, string, error) {
	scheme, rest, found := strings.Cut(v.text, "://")
	if !found {
		scheme, rest = "", v.text
	} else {
		scheme += "://"
	}
	rest, _, _ = strings.Cut(rest[strings.LastIndex(rest, "@")+1:], "?")
	return v.text, scheme + rest, nil
}

func shellCommand(v value) (string, string, error) {
	if strings.TrimSpace(v.text) == "" {
		return "", "", advice.New("a set-up command is empty", "Give a shell command, or leave it out.")
	}
	return word(v)
}

func gitIdentity(v value) (string, string, error) {
	if strings.ContainsAny(v.text, "<>") {
		return "", "", isNot(v, "a name or address that git takes", "Give the name and the email apart, without < and >.")
	}
	return word(v)
}

// oneOf reads one of the choices, in any case.
func oneOf[T ~string](choices ...T) reader[T] {
	return func(v value) (T, string, error) {
		text := strings.ToLower(v.text)
		if slices.Contains(choices, T(text)) {
			return T(text), text, nil
		}
		names := make([]string, len(choices))
		for i, choice := range choices {
			names[i] = string(choice)
		}
		return "", "", unknown("value", v.text, names)
	}
}

func boolean(v value) (bool, string, error) {
	_, text, err := oneOf("true", "false")(v)
	return text == "true", text, err
}

func logLevel(v value) (slog.Level, string, error) {
	names := list("trace", "debug", "info", "warn", "error", "off")
	levels := []slog.Level{LevelTrace, slog.LevelDebug, slog.LevelInfo, slog.LevelWarn, slog.LevelError, LevelOff}
	_, name, err := oneOf(names...)(v)
	if err != nil {
		return 0, "", err
	}
	return levels[slices.Index(names, name)], name, nil
}

func decimal(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

// numberIn reads a number from low to high, which also keeps out NaN and infinity.
func numberIn(text string, low, high float64) (float64, bool) {
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return n, err == nil && low <= n && n <= high
}

func cpuCount(v value) (float64, string, error) {
	n, ok := numberIn(v.text, 0.01, 4096)
	if !ok {
		return 0, "", isNot(v, "a number of CPUs", "Use a number from 0.01 to 4096, such as 2 or 1.5.")
	}
	return n, decimal(n), nil
}

func dollars(v value) (float64, string, error) {
	n, ok := numberIn(strings.TrimPrefix(v.text, "$"), 1e-6, 1e9)
	if !ok {
		return 0, "", isNot(v, "an amount of US dollars", "Use a number above 0, such as 5 or 0.50. For no budget, leave it out.")
	}
	return n, decimal(n), nil
}

func turnCount(v value) (int, string, error) {
	n, ok := numberIn(v.text, 1, math.MaxInt32)
	if !ok || n != math.Trunc(n) {
		return 0, "", isNot(v, "a number of turns", "Use a whole number above 0. For no limit, leave it out.")
	}
	return int(n), decimal(n), nil
}

// bareAsMinutes gives a bare number the unit that it had in the earlier tool.
func bareAsMinutes(text string) string {
	if n, bare := numberIn(text, 0, math.MaxInt32); bare {
		return decimal(n) + "m"
	}
	return text
}

func duration(v value) (time.Duration, string, error) {
	if n, bare := numberIn(v.text, 0, math.MaxInt32); bare && n != 0 {
		return 0, "", advice.New(v.text+" is ambiguous without a unit", fmt.Sprintf("Write %[1]ss, %[1]sm or %[1]sh.", decimal(n)))
	}
	text := strings.ToLower(v.text)
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, "", isNot(v, "a duration", "Write it like 90s, 30m or 1h30m, or 0 for no limit.")
	}
	return d, text, nil
}

func processCount(v value) (int, string, error) {
	// Linux has no more than 4,194,304 in all.
	n, ok := numberIn(v.text, 1, 4_000_000)
	if !ok || n != math.Trunc(n) {
		return 0, "", isNot(v, "a number of processes", "Use a whole number from 1 to 4000000, such as 512. Threads count too.")
	}
	return int(n), decimal(n), nil
}

// memorySize starts at 6 MiB, because Docker starts nothing in less.
func memorySize(v value) (int64, string, error) { return size(v, "a memory size", 6) }

func tempSize(v value) (int64, string, error) { return size(v, "a size", 1) }

// size has a least value also because "512" is a slip for "512m".
func size(v value, what string, leastMiB int64) (int64, string, error) {
	n, err := units.RAMInBytes(v.text)
	switch {
	case err != nil || n < 0 || n > units.PiB:
		return 0, "", isNot(v, what, "Write it like 512m or 4g.")
	case n < leastMiB*units.MiB:
		return 0, "", advice.New(fmt.Sprintf("%q is %d bytes, less than the least of %dm", v.text, n, leastMiB), "Add a unit, as in 512m or 4g. For no limit of your own, leave it out.")
	}
	return n, units.BytesSize(float64(n)), nil
}

func imageName(v value) (string, string, error) {
	if _, err := reference.ParseAnyReference(v.text); err != nil {
		return "", "", isNot(v, "an image name", "Write it like claude-code:latest or registry.example.com/team/image:1.2, with the name in lower case.")
	}
	return word(v)
}

func port(v value) (policy.Port, string, error) {
	p, err := policy.ParsePort(v.text)
	return p, p.String(), err
}

func hostRule(v value) (policy.HostRule, string, error) {
	if strings.LastIndex(v.text, "@") > 0 && !strings.Contains(v.text, "://") {
		return policy.HostRule{}, "", advice.New("a user name or password stands where a host belongs", "Write only the host, which follows the @.")
	}
	rule, err := policy.ParseHostRule(v.text)
	return rule, rule.String(), err
}

func pathRule(home string) reader[policy.PathRule] {
	return func(v value) (policy.PathRule, string, error) {
		// Taken literally, a deny rule for "$HOME/x" would protect nothing.
		if v.text[0] == '$' || v.text[0] == '%' {
			return policy.PathRule{}, "", advice.New(fmt.Sprintf("%q starts with a variable, and variables are not expanded", v.text),
				"Write ~ for your home folder, or the path in full. Start it with ./ if that is its real name.")
		}
		rule, err := policy.ParsePathRule(v.text, v.dir, home)
		return rule, rule.String(), err
	}
}

// program reads a path, or a bare name that is left for a search of PATH.
func program(home string) reader[string] {
	return func(v value) (string, string, error) {
		if filepath.Base(v.text) == v.text {
			return word(v)
		}
		path := absolute(v.text, v.dir, home)
		return path, path, nil
	}
}
