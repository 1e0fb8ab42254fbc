package command

import (
	"bufio"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/cmdline"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/config"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/ui"
	"github.com/parallel-cc/parallel-cc/app/internal/columns"
	"github.com/parallel-cc/parallel-cc/app/internal/plaintext"
	"github.com/parallel-cc/parallel-cc/core/advice"
)

func (inv *invocation) configInit(c *cli.Context) error {
	if err := cmdline.Operands(c, 0); err != nil {
		return err
	}
	path, next := filepath.Join(inv.host.StateDir, config.UserFile), ""
	if inv.configFile != "" {
		path = inv.configFile
	} else if inv.project {
		location, err := inv.locate()
		if err != nil {
			return err
		}
		path, next = filepath.Join(location.Root, config.ProjectFile), " Edit it, then run `parallel-cc config trust`."
	}
	if err := config.Init(path, inv.configInput(inv.host.StateDir)); err != nil {
		return err
	}
	return inv.report(outcome{Success: true, Path: path}, fmt.Sprintf("Wrote %s.%s\n", plaintext.Path(path), next))
}

func (inv *invocation) configShow(c *cli.Context) error {
	s, err := inv.loadConfigHere(c)
	if err != nil {
		return err
	}
	if inv.json {
		return ui.JSON(inv.console, struct {
			Files    []string         `json:"files"`
			Settings []config.Setting `json:"settings"`
		}{ui.OrEmpty(s.Config.Files), s.Config.Settings()})
	}
	inv.showSettings(s.Config.Settings())
	return nil
}

// showSettings cuts nothing short: what is hidden could not be reviewed.
func (inv *invocation) showSettings(settings []config.Setting) {
	keyWidth := 0
	for _, s := range settings {
		keyWidth = max(keyWidth, columns.Width(plaintext.Path(s.Key)))
	}
	colors := inv.console.Palette(inv.console.Out)
	for _, s := range settings {
		source := strings.Replace(s.Source, inv.host.Home+string(filepath.Separator), "~"+string(filepath.Separator), 1)
		fmt.Fprintf(inv.console.Out, "%s  %s  %s\n", columns.Pad(plaintext.Path(s.Key), keyWidth), columns.Pad(plaintext.Path(s.Value), 18), colors.Dim(plaintext.Path(source)))
	}
}

func (inv *invocation) configValidate(c *cli.Context) error {
	if c.NArg() == 0 {
		s, err := inv.loadConfigHere(c)
		if err != nil {
			return err
		}
		return inv.report(outcome{Success: true}, fmt.Sprintf("The config is valid (%s).\n", configInUse(s.Config)))
	}
	if err := cmdline.Operands(c, 1); err != nil {
		return err
	}
	root, err := inv.projectRoot()
	if err != nil {
		return err
	}
	path := c.Args().First()
	notices, err := config.Validate(path, inv.configInput(root))
	if err != nil {
		return err
	}
	for _, notice := range notices {
		inv.console.Notice(notice)
	}
	return inv.report(outcome{Success: true, Path: path}, plaintext.Path(path)+" is valid.\n")
}

func configInUse(cfg *config.Config) string {
	if len(cfg.Files) == 0 {
		return "no file, so the defaults"
	}
	return plaintext.Clean(strings.Join(cfg.Files, ", "))
}

func (inv *invocation) configImport(c *cli.Context) error {
	if err := cmdline.Operands(c, 1); err != nil {
		return err
	}
	hcl, notices, err := config.Import(c.Args().First(), inv.configInput(inv.host.StateDir))
	if err != nil {
		return err
	}
	for _, notice := range notices {
		inv.console.Notice(notice)
	}
	if inv.json {
		return ui.JSON(inv.console, outcome{Success: true, Output: new(string(hcl))})
	}
	_, err = inv.console.Out.Write(hcl)
	return err
}

func (inv *invocation) configTrust(c *cli.Context) error {
	if err := cmdline.Operands(c, 0); err != nil {
		return err
	}
	location, err := inv.locate()
	if err != nil {
		return err
	}
	project, err := config.Review(inv.configInput(location.Root))
	if err != nil {
		return err
	}
	if !inv.json {
		inv.console.Print(inv.console.Out, fmt.Sprintf("%s sets %s:\n", plaintext.Path(project.Path), ui.Count(len(project.Grants), "value")))
		for i := range project.Grants {
			project.Grants[i].Source = filepath.Base(project.Grants[i].Source)
		}
		inv.showSettings(project.Grants)
	}
	if !project.Trusted && !inv.yes && !inv.json && inv.console.Interactive() {
		fmt.Fprint(inv.console.Out, "Trust it? [y/N] ")
		answer, _ := bufio.NewReader(inv.console.In).ReadString('\n')
		if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
			return advice.New("the file was not trusted", "Edit or remove it, or pass --config to use another.")
		}
	}
	if err := project.Trust(); err != nil {
		return err
	}
	if inv.json {
		return ui.JSON(inv.console, project)
	}
	return inv.report(outcome{}, "Trusted, until its content changes.\n")
}
