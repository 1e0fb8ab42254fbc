// Package agents says how a coding agent describes itself to the command line.
// Each package below it describes one.
package agents

import (
	"github.com/parallel-cc/parallel-cc/app/cli/internal/schema"
	"github.com/parallel-cc/parallel-cc/core/agent"
)

// Describe returns a descriptor whose settings are bound to new, empty fields.
// Every load of the config calls it, so no two configs share a value.
type Describe func() Descriptor

// Descriptor is all that the command line knows of an agent.
type Descriptor struct {
	// Name is the value of --agent that chooses it.
	Name string
	// Settings have their names relative to the block "agent", which all agents
	// share. So no two agents may use the same name.
	Settings []schema.Key
	// New is called after the settings are loaded, and does no I/O.
	New func() agent.Agent
}
