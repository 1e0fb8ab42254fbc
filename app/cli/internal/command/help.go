package command

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"
)

func overview(commands []*cli.Command) *cli.Command {
	return &cli.Command{
		Usage: "Run Claude Code, or any command, in a sandbox",
		Description: `An ID is any unique start of one, or "last". --version prints the version, and
every command takes --help.`,
		UsageText: `parallel-cc run --branch auto --prompt "Fix the failing test"
parallel-cc run -- npm test
parallel-cc doctor`,
		Subcommands: commands,
	}
}

// help returns the help of the command at path, which fits 80 columns.
func help(path, commands []*cli.Command) string {
	command := overview(commands)
	if len(path) > 0 {
		command = path[len(path)-1]
	}
	usage := commandName(path)
	if len(command.Subcommands) > 0 {
		usage += " COMMAND"
	}
	if len(command.Flags) > 0 {
		usage += " [flags]"
	}

	var text strings.Builder
	fmt.Fprintf(&text, "%s.\n\nUsage:\n  %s\n", command.Usage, strings.TrimSpace(usage+" "+command.ArgsUsage))
	if command.Description != "" {
		fmt.Fprintf(&text, "\n%s\n", command.Description)
	}
	fmt.Fprintf(&text, "\nExamples:\n  %s\n", strings.ReplaceAll(command.UsageText, "\n", "\n  "))
	if len(command.Subcommands) > 0 {
		text.WriteString("\nCommands:\n")
	}
	for _, sub := range command.Subcommands {
		fmt.Fprintf(&text, "  %-12s%s\n", sub.Name, sub.Usage)
	}
	var heading string
	for _, flag := range command.Flags {
		word, usage, group := describe(flag)
		if next := cmp.Or(*group, "Flags"); next != heading {
			heading = next
			fmt.Fprintf(&text, "\n%s:\n", heading)
		}
		fmt.Fprintf(&text, "  %-27s%s\n", strings.TrimSpace("--"+flag.Names()[0]+" "+word), usage)
	}
	return text.String()
}
