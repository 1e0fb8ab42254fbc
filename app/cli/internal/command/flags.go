package command

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/config"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/schema"
	"github.com/parallel-cc/parallel-cc/core/advice"
)

// flag is one of urfave/cli's, with what our help shows of it.
type flag struct {
	cli.Flag
	// names are the name and any alias. reorder writes the name for an alias.
	names []string
	// arg stands for the value. It is empty for a switch.
	arg, help string
	Heading   string
}

// Names replaces urfave/cli's method, which runs a regular expression at each
// call and is called for every pair of flags.
func (f *flag) Names() []string { return f.names[:1] }

// IsVisible implements cli.VisibleFlag.
func (*flag) IsVisible() bool { return true }

// String is the flag's line in the help.
func (f *flag) String() string { return fmt.Sprintf("%-27s%s", "--"+f.names[0]+" "+f.arg, f.help) }

// helpWidth is the room for a flag's help in 80 columns.
const helpWidth = 80 - 2 - 27

func toggle(name, help string, to *bool) cli.Flag {
	return &flag{&cli.BoolFlag{Name: name, Destination: to}, []string{name}, "", help, "Flags"}
}

func text(name, arg, help string, to *string) cli.Flag {
	return &flag{&cli.StringFlag{Name: name, Destination: to}, []string{name}, arg, help, "Flags"}
}

func repeated(name, arg, help string, to *[]string) cli.Flag {
	return &flag{&cli.GenericFlag{Name: name, Value: (*list)(to)}, []string{name}, arg, help + " (repeats)", "Flags"}
}

// list keeps each value whole, where urfave/cli's own lists split and trim.
type list []string

func (l *list) Set(value string) error {
	*l = append(*l, value)
	return nil
}

func (*list) String() string { return "" }

// declaredValue records a declared flag in schema.Flags.
type declaredValue struct {
	flags    schema.Flags
	name     string
	isSwitch bool
}

func (v *declaredValue) Set(value string) error {
	if v.isSwitch {
		on, err := strconv.ParseBool(value)
		if err != nil {
			return errors.New("it is neither true nor false")
		}
		if !on {
			delete(v.flags, v.name)
			return nil
		}
	}
	v.flags[v.name] = append(v.flags[v.name], value)
	return nil
}

func (*declaredValue) String() string     { return "" }
func (v *declaredValue) IsBoolFlag() bool { return v.isSwitch }

// declared makes a flag of its declaration.
func (o *options) declared(f schema.Flag) cli.Flag {
	names := []string{f.Name}
	if f.Alias != "" {
		names = append(names, f.Alias)
	}
	value := &declaredValue{o.settings, f.Name, f.Arg == ""}
	return &flag{&cli.GenericFlag{Name: f.Name, Value: value}, names, f.Arg, f.Help, cmp.Or(f.Heading, "Flags")}
}

// settingFlags returns the flags of the keys that match.
func (inv *invocation) settingFlags(matches func(schema.Flag) bool) (flags []cli.Flag) {
	for _, k := range inv.keys {
		// Two keys may share a flag.
		if f := k.Flag; f.Name != "" && matches(f) && findFlag(flags, f.Name) == nil {
			f.Help = flagHelp(k)
			flags = append(flags, inv.declared(f))
		}
	}
	return flags
}

func flagHelp(k schema.Key) string {
	help := cmp.Or(k.Flag.Help, k.Help)
	if k.Flag.Alias != "" {
		help += "; also --" + k.Flag.Alias
	}
	if k.FlagRepeats() {
		return help + " (repeats)"
	}
	if long := help + " (default: " + k.ShownDefault() + ")"; k.Flag.Arg != "" && k.ShownDefault() != "" && len(long) <= helpWidth {
		return long
	}
	return help
}

func (inv *invocation) settingFlag(name string) []cli.Flag {
	return inv.settingFlags(func(f schema.Flag) bool { return f.Name == name })
}

// agentFlagGiven reports whether any flag under the heading Agent was given.
func (inv *invocation) agentFlagGiven() bool {
	return slices.ContainsFunc(inv.keys, func(k schema.Key) bool {
		return k.Flag.Heading == config.HeadingAgent && inv.settings.Has(k.Flag.Name)
	})
}

// section returns a heading's flags: those given, and then those that the keys declare for it.
func (inv *invocation) section(heading string, flags ...cli.Flag) []cli.Flag {
	for _, f := range flags {
		f.(*flag).Heading = heading
	}
	return append(flags, inv.settingFlags(func(f schema.Flag) bool { return f.Heading == heading })...)
}

func findFlag(flags []cli.Flag, name string) *flag {
	for _, f := range flags {
		if ours, ok := f.(*flag); ok && slices.Contains(ours.names, name) {
			return ours
		}
	}
	return nil
}

// count reads a flag's whole number, which must be at least least.
func count(name, value string, least, otherwise int) (int, error) {
	if value == "" {
		return otherwise, nil
	}
	n, err := strconv.Atoi(value)
	if err != nil || n < least {
		return 0, advice.New(fmt.Sprintf("--%s cannot be %q", name, value), fmt.Sprintf("Give a whole number from %d up.", least))
	}
	return n, nil
}
