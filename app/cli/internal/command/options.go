package command

import (
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/config"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/schema"
)

// options hold every flag's value, as typed.
type options struct {
	// settings has the flags that the config's keys and the providers declare.
	settings                  schema.Flags
	configFile, repo          string
	json, quiet               bool
	branch                    string
	withChanges               bool
	prompt, promptFile        string
	tasks, taskFiles          []string
	maxConcurrent, outputDir  string
	failFast, multi           bool
	detach, dryRun            bool
	sessionID, lines, output  string
	follow, available         bool
	olderThan                 string
	all, caches, project, yes bool
}

func (inv *invocation) repoFlag() cli.Flag {
	return text("repo", "DIR", "the folder to work in (default: here)", &inv.repo)
}

// commonFlags are those of every command that reads the config.
func (inv *invocation) commonFlags(own ...cli.Flag) []cli.Flag {
	return slices.Concat(own, []cli.Flag{
		text("config", "FILE", "use this config file alone", &inv.configFile),
		toggle("json", "print one JSON document", &inv.json),
		toggle("quiet", "print no progress or notices", &inv.quiet),
	}, inv.settingFlag("log-level"))
}

// idFlags are those of a command that names a run.
func (inv *invocation) idFlags(own ...cli.Flag) []cli.Flag {
	return inv.commonFlags(append(own, text("session-id", "ID", "the ID, in place of the argument", &inv.sessionID))...)
}

func (inv *invocation) jobFlags() []cli.Flag {
	return slices.Concat(
		inv.section("Prompt",
			text("prompt", "TEXT", "run the agent unattended", &inv.prompt),
			text("prompt-file", "FILE", "the same, from a file; - is standard input", &inv.promptFile)),
		inv.section("Many prompts",
			repeated("task", "TEXT", "a prompt with a branch of its own", &inv.tasks),
			repeated("task-file", "FILE", "a file with one task a line", &inv.taskFiles),
			text("max-concurrent", "N", "how many run at once (default: 3)", &inv.maxConcurrent),
			toggle("fail-fast", "cancel the others when one fails", &inv.failFast),
			text("output-dir", "DIR", "write a report, logs and patches there", &inv.outputDir),
			toggle("multi", "accepted, and implied by --task", &inv.multi)),
	)
}

// sandboxFlags are those that run and create share.
func (inv *invocation) sandboxFlags() []cli.Flag {
	flags := inv.section(config.HeadingWhere, inv.repoFlag(),
		text("branch", "NAME|auto", "work on a private copy; get a new branch", &inv.branch),
		toggle("with-changes", "carry uncommitted changes into that copy", &inv.withChanges))
	for _, heading := range []string{
		config.HeadingProvider, config.HeadingNetwork, config.HeadingFiles, config.HeadingEnvironment, config.HeadingLimits, config.HeadingAgent,
	} {
		flags = append(flags, inv.section(heading)...)
	}
	flags = append(flags, inv.section(config.HeadingManner, inv.commonFlags(
		toggle("detach", "print the ID and go on in the background", &inv.detach),
		toggle("dry-run", "print the provider and policy; run nothing", &inv.dryRun))...)...)
	for _, p := range inv.described {
		flags = append(flags, inv.section(p.Name)...)
		if file := p.PolicyFile; file.Name != "" {
			file.Heading = p.Name
			flags = append(flags, inv.declared(file))
		}
	}
	return flags
}
