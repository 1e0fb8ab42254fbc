package configfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/schema"
)

const starterHeader = `# parallel-cc's settings. As written, this file changes nothing: remove the "# "
# before what you need. Relative paths start at the workspace, and take ~ and globs.
# "parallel-cc config show" prints the values in effect.
`

// Starter returns a file that shows every key and changes nothing.
func Starter(keys []schema.Key) string {
	var blocks []string
	for _, k := range keys {
		block, _ := k.Split()
		if k.WhenBlockExists != "" || k.Name == secretBlock {
			block = k.Name
		} else if k.NoFile {
			continue
		}
		if !slices.Contains(blocks, block) {
			blocks = append(blocks, block)
		}
	}
	parts := []string{starterHeader}
	for _, block := range blocks {
		parts = append(parts, starterBlock(block, keys))
	}
	return strings.Join(parts, "\n")
}

func starterBlock(name string, keys []schema.Key) string {
	var attributes []schema.Key
	var intro, prefix string
	nameWidth := 0
	for _, k := range keys {
		switch block, attribute := k.Split(); {
		case k.Name == name && name == secretBlock:
			return fmt.Sprintf("# A secret is %s. The command sees a placeholder.\n# %s\n", k.Help, k.Example)
		case k.Name == name:
			// Even an empty block would change something, so all of it is a comment.
			intro, prefix = fmt.Sprintf("# With this block, even empty, %s.\n", k.WhenBlockExists), "# "
		case block == name && !k.NoFile:
			attributes, nameWidth = append(attributes, k), max(nameWidth, len(attribute))
		}
	}
	var lines strings.Builder
	for _, k := range attributes {
		_, attribute := k.Split()
		fmt.Fprintf(&lines, "%s  # %-*s = %-14s # %s\n", prefix, nameWidth, attribute, k.Example, k.Help)
	}
	return intro + prefix + blockHeader(name) + " {\n" + lines.String() + prefix + "}\n"
}
