package cmdline

import (
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/parallel-cc/parallel-cc/core/advice"
)

// The scripts are tables of words. None calls parallel-cc, so pressing TAB can
// never run the command that is being typed.

const bashScript = `_parallel_cc() {
  local typed=" ${COMP_WORDS[*]:1:$((COMP_CWORD - 1))} " words
  COMPREPLY=()
  case "$typed" in
    *" -- "*) return ;;
%s  esac
  COMPREPLY=($(compgen -W "$words" -- "${COMP_WORDS[COMP_CWORD]}"))
}
complete -o default -F _parallel_cc parallel-cc
`

const zshScript = "autoload -U +X compinit bashcompinit\n(( $+functions[compdef] )) || compinit\nbashcompinit\n" + bashScript

const fishScript = `function __parallel_cc
  switch " "(string join " " -- (commandline -opc)[2..] "")" "
    case "* -- *"
%s  end
end
complete -c parallel-cc -a '(__parallel_cc)'
`

const powershellScript = `Register-ArgumentCompleter -Native -CommandName parallel-cc -ScriptBlock {
  param($current, $ast, $cursor)
  $before = $ast.CommandElements | Select-Object -Skip 1 | Where-Object { $_.Extent.EndOffset -lt $cursor }
  $words = switch -Wildcard (" $($before -join ' ') ") {
    '* -- *' { ''; break }
%s  }
  "$words".Split(' ') | Where-Object { $_ -and $_.StartsWith($current) }
}
`

// WriteCompletion writes the completion script of a shell, for the commands under root.
func WriteCompletion(out io.Writer, shell string, root *cli.Command) error {
	var script, row string
	switch strings.ToLower(shell) {
	case "bash":
		script, row = bashScript, "    \"%s \"*) words=%q ;;\n"
	case "zsh":
		script, row = zshScript, "    \"%s \"*) words=%q ;;\n"
	case "fish":
		script, row = fishScript, "    case \"%s *\"\n      string split ' ' -- %q\n"
	case "powershell":
		script, row = powershellScript, "    '%s *' { %q; break }\n"
	default:
		return advice.New("completion needs the name of one shell", "The shells are bash, zsh, fish and powershell.")
	}
	var rows strings.Builder
	completionRows(&rows, row, "", root)
	fmt.Fprintf(out, script, rows.String())
	return nil
}

// completionRows writes the deepest commands first, since the first match wins.
func completionRows(rows *strings.Builder, row, typed string, command *cli.Command) {
	words := []string{"--help"}
	for _, sub := range command.Subcommands {
		completionRows(rows, row, typed+" "+sub.Name, sub)
		words = append(words, sub.Name)
	}
	for _, flag := range command.VisibleFlags() {
		words = append(words, "--"+flag.Names()[0])
	}
	fmt.Fprintf(rows, row, typed, strings.Join(words, " "))
}
