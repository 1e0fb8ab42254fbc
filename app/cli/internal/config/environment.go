package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/schema"
	"github.com/parallel-cc/parallel-cc/core/advice"
	"github.com/parallel-cc/parallel-cc/core/hostexec"
	"github.com/parallel-cc/parallel-cc/core/policy"
)

// A value is easily typed where a name or host belongs, so the errors of this
// file never repeat text that has failed a check.

const secretForm = `Put the value in a variable, and name it with its hosts: --secret TOKEN=api.example.com, or secret "TOKEN" { hosts = ["api.example.com"] }.`

func checkVariableName(name string) error {
	odd := func(r rune) bool {
		return r != '_' && r != '.' && r != '-' && (r < '0' || r > '9') && (r < 'A' || r > 'Z') && (r < 'a' || r > 'z')
	}
	if name == "" || strings.ContainsFunc(name, odd) {
		return advice.New("a variable's name is empty or holds a sign that no name has",
			"A name is made of letters, digits, _, . and -. To give a value, use --env NAME=VALUE or environment.set.")
	}
	return nil
}

func (c *Config) passedVariable(environ []string) schema.Parser {
	return func(v schema.Value) (schema.Parsed, error) {
		return schema.Parsed{Shown: v.Text, Store: func() {
			if text, set := hostexec.LookupEnv(environ, v.Text); set {
				c.Env = append(c.Env, v.Text+"="+text)
			} else if v.Source == "--env" {
				c.Notices = append(c.Notices, fmt.Sprintf("--env %s passes nothing, because that variable is not set", v.Text))
			}
		}}, checkVariableName(v.Text)
	}
}

func (c *Config) setVariable(v schema.Value) (schema.Parsed, error) {
	return schema.Parsed{Shown: v.Text, Store: func() { c.Env = append(c.Env, v.Name+"="+v.Text) }}, checkVariableName(v.Name)
}

func (c *Config) secret(environ []string) schema.Parser {
	return func(v schema.Value) (schema.Parsed, error) {
		if err := checkVariableName(v.Name); err != nil {
			return schema.Parsed{}, advice.New(err.Error(), secretForm)
		}
		hosts, actual := schema.SplitList(v.Text), schema.Getenv(environ, v.Name)
		if len(hosts) == 0 {
			return schema.Parsed{}, advice.New("a secret names no host", secretForm)
		}
		secret := policy.Secret{Name: v.Name}
		for i, host := range hosts {
			rule, err := policy.ParseHostRule(host)
			switch {
			case host == actual:
				return schema.Parsed{}, advice.New(fmt.Sprintf("the value of %s stands where its hosts belong", v.Name), secretForm)
			case err != nil:
				return schema.Parsed{}, advice.New(fmt.Sprintf("host %d of %s is not a host, with or without a port", i+1, v.Name), secretForm)
			case rule.Host == "":
				return schema.Parsed{}, advice.New(fmt.Sprintf("%s is too wide for the secret %s", rule, v.Name), "Name each host that may receive it.")
			}
			secret.Hosts, hosts[i] = append(secret.Hosts, rule), rule.String()
		}
		return schema.Parsed{Shown: strings.Join(hosts, ", "), Store: func() {
			c.Policy.Secrets = append(c.Policy.Secrets, secret)
			if actual == "" {
				c.unsetSecrets = append(c.unsetSecrets, fmt.Sprintf("%s (%s)", v.Name, v.Source))
			}
		}}, nil
	}
}

// CheckSecrets refuses a secret whose variable is unset or empty. It is apart
// from Load because only a run needs the values.
func (c *Config) CheckSecrets() error {
	if len(c.unsetSecrets) == 0 {
		return nil
	}
	return advice.New("no value is set for the secret "+strings.Join(c.unsetSecrets, ", nor for "),
		"Export a variable of that name before the run, or remove the secret.")
}

// resolveEnvConflicts handles a name that is both passed and set: the higher
// layer wins, and within one layer the set does. It refuses a name that is also a
// secret, because the command would then get the secret's real value.
func resolveEnvConflicts(l schema.Layer) error {
	passed, set := l[keyPass], l[keySet]
	winner := map[string]schema.Value{}
	for _, v := range passed.Values {
		winner[v.Text] = v
	}
	for _, v := range set.Values {
		if v.Rank >= winner[v.Name].Rank {
			winner[v.Name] = v
		}
	}
	for _, secret := range l[keySecret].Values {
		if v, both := winner[secret.Name]; both {
			return advice.New(fmt.Sprintf("%.80q is both a secret (%s) and a plain variable (%s)", secret.Name, secret.Source, v.Source),
				"Remove one of them. A secret already gives the command a placeholder under that name.")
		}
	}
	if len(passed.Values) > 0 && len(set.Values) > 0 {
		passed.Values = slices.DeleteFunc(slices.Clone(passed.Values), func(v schema.Value) bool { return winner[v.Text].Name != "" })
		set.Values = slices.DeleteFunc(slices.Clone(set.Values), func(v schema.Value) bool { return winner[v.Name] != v })
		l[keyPass], l[keySet] = passed, set
	}
	return nil
}

// splitEnvFlags separates --env NAME from --env NAME=VALUE. The last use of a name counts.
func splitEnvFlags(typed []string) (passed, set []schema.Value) {
	for _, entry := range typed {
		name, text, hasValue := strings.Cut(entry, "=")
		set = slices.DeleteFunc(set, func(v schema.Value) bool { return v.Name == name })
		if hasValue {
			set = append(set, schema.Value{Name: name, Text: text})
		} else {
			passed = append(passed, schema.Value{Text: name})
		}
	}
	return passed, set
}

func passedByFlag(typed []string) []schema.Value {
	passed, _ := splitEnvFlags(typed)
	return passed
}

func setByFlag(typed []string) []schema.Value {
	_, set := splitEnvFlags(typed)
	return set
}

// secretsByFlag gathers the hosts of a name that is given more than once.
func secretsByFlag(typed []string) (secrets []schema.Value) {
	for _, entry := range typed {
		name, hosts, _ := strings.Cut(entry, "=")
		if i := slices.IndexFunc(secrets, func(v schema.Value) bool { return v.Name == name }); i >= 0 {
			secrets[i].Text += "," + hosts
		} else {
			secrets = append(secrets, schema.Value{Name: name, Text: hosts})
		}
	}
	return secrets
}
