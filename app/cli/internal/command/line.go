package command

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/agext/levenshtein"
	"github.com/urfave/cli/v2"

	"github.com/parallel-cc/parallel-cc/core/advice"
)

// line is a command line, sorted. urfave/cli takes flags only between a command
// and its first argument, and silently makes arguments of the rest.
type line struct {
	// path is the command and any subcommand.
	path            []*cli.Command
	flags, operands []string
	// used are the definitions of the flags that were typed.
	used                        []cli.Flag
	legacy, json, help, version bool
}

// canonical is the line in the order that urfave/cli needs.
func (l line) canonical() []string {
	return slices.Concat(words(l.path), l.flags, []string{"--"}, l.operands)
}

func commandName(path []*cli.Command) string { return strings.Join(words(path), " ") }

func words(path []*cli.Command) []string {
	names := []string{programName}
	for _, command := range path {
		names = append(names, command.Name)
	}
	return names
}

func usageError(path []*cli.Command, what string) error {
	return advice.New(what, fmt.Sprintf("See `%s --help`.", commandName(path)))
}

func parseLine(args []string, commands []*cli.Command) (l line, err error) {
	// Until the line is understood, this decides how a mistake in it is reported.
	own := args
	if end := slices.Index(args, "--"); end >= 0 {
		own = args[:end]
	}
	l.json = slices.Contains(own, "--json")

	args, early := l.takeEarlyFlags(args)
	if len(args) > 0 && args[0] == "help" {
		args, l.help = args[1:], true
	}
	args = l.takeAlias(args)
	for len(commands) > 0 && len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		i := slices.IndexFunc(commands, func(c *cli.Command) bool { return c.HasName(args[0]) })
		if i < 0 {
			var names []string
			for _, command := range commands {
				names = append(names, command.Name)
			}
			return l, l.unknown("command", args[0], names)
		}
		l.path, commands, args = append(l.path, commands[i]), commands[i].Subcommands, args[1:]
	}
	if err := l.sort(slices.Concat(early, args)); err != nil {
		return l, err
	}
	if len(commands) > 0 && !l.help && !l.version {
		if len(l.path) > 0 || len(own) > 0 || len(l.operands) > 0 {
			return l, usageError(l.path, commandName(l.path)+" needs a command")
		}
		l.help = true
	}
	return l, nil
}

// takeEarlyFlags lets the flags that most commands share come before the command.
func (*line) takeEarlyFlags(args []string) (rest, early []string) {
	for len(args) > 1 {
		name, _, hasValue := strings.Cut(args[0], "=")
		count := 1
		switch name {
		case "--json", "--quiet":
		case "--config", "--log-level":
			if !hasValue {
				count = 2
			}
		default:
			return args, early
		}
		early, args = append(early, args[:count]...), args[count:]
	}
	return args, early
}

// takeAlias turns the earlier tool's "sandbox run" and "sandbox-run" into "run".
func (l *line) takeAlias(args []string) []string {
	aliased := []string{"run", "list", "status", "logs", "download", "kill"}
	if len(args) > 1 && args[0] == "sandbox" && slices.Contains(aliased, args[1]) {
		l.legacy = true
		return args[1:]
	}
	if len(args) > 0 {
		if name, ok := strings.CutPrefix(args[0], "sandbox-"); ok && slices.Contains(aliased, name) {
			l.legacy = true
			return append([]string{name}, args[1:]...)
		}
	}
	return args
}

// sort parts flags from operands. Once a command to run has begun, the rest is its own.
func (l *line) sort(args []string) error {
	leaf := &cli.Command{}
	if len(l.path) > 0 {
		leaf = l.path[len(l.path)-1]
	}
	asJSON := false
	for len(args) > 0 {
		arg := args[0]
		if arg == "--" {
			args = args[1:]
			break
		}
		if arg == "-" || !strings.HasPrefix(arg, "-") {
			if leaf.Name == "run" || leaf.Name == "exec" && len(l.operands) == 1 {
				break
			}
			l.operands, args = append(l.operands, arg), args[1:]
			continue
		}
		count, err := l.takeFlag(leaf, args)
		if err != nil {
			return err
		}
		asJSON = asJSON || arg == "--json"
		args = args[count:]
	}
	l.operands, l.json = append(l.operands, args...), asJSON
	return nil
}

// takeFlag returns how many arguments the flag at the start of args takes up.
func (l *line) takeFlag(leaf *cli.Command, args []string) (int, error) {
	typed, value, hasValue := strings.Cut(args[0], "=")
	name := strings.TrimPrefix(typed[1:], "-")
	switch {
	case name == "help" || name == "h":
		l.help = true
		return 1, nil
	case name == "version" && len(l.path) == 0:
		l.version = true
		return 1, nil
	}
	var names []string
	for _, flag := range leaf.Flags {
		spellings := flag.Names()
		names = append(names, "--"+spellings[0])
		if !slices.Contains(spellings, name) {
			continue
		}
		if !slices.Contains(l.used, flag) {
			l.used = append(l.used, flag)
		}
		count := 1
		if placeholder(flag) == "" && !hasValue {
			value = "true"
		} else if !hasValue && len(args) > 1 && args[1] != "--" {
			// An unset shell variable must not make a flag such as --offline its neighbour's value.
			if value, count = args[1], 2; isFlagOf(leaf, value) {
				return 0, advice.New(fmt.Sprintf("%s needs a value, and %.60q is a flag", typed, value),
					fmt.Sprintf("Give it a value or, if that text is the value, join the two: %s=VALUE.", typed))
			}
		}
		// An unset shell variable must not quietly mean "no branch" or "no config".
		if strings.TrimSpace(value) == "" {
			return 0, usageError(l.path, typed+" is empty, and needs a value")
		}
		// A later value of most flags overrides an earlier one, but a prompt would be lost work.
		prefix := "--" + spellings[0] + "="
		if strings.HasPrefix(name, "prompt") && slices.ContainsFunc(l.flags, func(f string) bool { return strings.HasPrefix(f, prefix) }) {
			return 0, advice.New(typed+" is given twice", "Use --task for each of several prompts.")
		}
		l.flags = append(l.flags, prefix+value)
		return count, nil
	}
	return 0, l.unknown("flag", typed, names)
}

// isFlagOf reports whether arg is one of the command's flags, and not text that starts like one.
func isFlagOf(command *cli.Command, arg string) bool {
	typed, _, _ := strings.Cut(arg, "=")
	name, long := strings.CutPrefix(typed, "--")
	return long && !strings.ContainsFunc(arg, unicode.IsSpace) &&
		slices.ContainsFunc(command.Flags, func(flag cli.Flag) bool { return slices.Contains(flag.Names(), name) })
}

func (l *line) unknown(kind, typed string, known []string) error {
	hint := fmt.Sprintf("See `%s --help`.", commandName(l.path))
	best, bestDistance := "", 1+max(2, len(typed)/4)
	for _, name := range known {
		if distance := levenshtein.Distance(typed, name, nil); distance < bestDistance {
			best, bestDistance = name, distance
		}
	}
	if best != "" {
		hint = fmt.Sprintf("Did you mean %s? %s", best, hint)
	}
	return advice.New(fmt.Sprintf("unknown %s %.60q", kind, typed), hint)
}
