package config

import (
	"fmt"
	"slices"
	"strings"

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

func (c *Config) passedVariable(in Input) parser {
	return func(v value) (parsed, error) {
		return parsed{v.text, func() {
			if text, set := hostexec.LookupEnv(in.Environ, v.text); set {
				c.Env = append(c.Env, v.text+"="+text)
			} else if v.source == "--env" {
				c.Notices = append(c.Notices, fmt.Sprintf("--env %s passes nothing, because that variable is not set", v.text))
			}
		}}, checkVariableName(v.text)
	}
}

func (c *Config) setVariable(v value) (parsed, error) {
	return parsed{v.text, func() { c.Env = append(c.Env, v.name+"="+v.text) }}, checkVariableName(v.name)
}

func (c *Config) secret(in Input) parser {
	return func(v value) (parsed, error) {
		if err := checkVariableName(v.name); err != nil {
			return parsed{}, advice.New(err.Error(), secretForm)
		}
		hosts, actual := splitList(v.text), variable(in.Environ, v.name)
		if len(hosts) == 0 {
			return parsed{}, advice.New("a secret names no host", secretForm)
		}
		secret := policy.Secret{Name: v.name}
		for i, host := range hosts {
			rule, err := policy.ParseHostRule(host)
			switch {
			case host == actual:
				return parsed{}, advice.New(fmt.Sprintf("the value of %s stands where its hosts belong", v.name), secretForm)
			case err != nil:
				return parsed{}, advice.New(fmt.Sprintf("host %d of %s is not a host, with or without a port", i+1, v.name), secretForm)
			case rule.Host == "":
				return parsed{}, advice.New(fmt.Sprintf("%s is too wide for the secret %s", rule, v.name), "Name each host that may receive it.")
			}
			secret.Hosts, hosts[i] = append(secret.Hosts, rule), rule.String()
		}
		return parsed{strings.Join(hosts, ", "), func() {
			c.Policy.Secrets = append(c.Policy.Secrets, secret)
			if actual == "" {
				c.unsetSecrets = append(c.unsetSecrets, fmt.Sprintf("%s (%s)", v.name, v.source))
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

// settleVariables leaves each name to the higher of its pass and its set, or
// to the set where they are level, and refuses to hand a secret over in clear.
func settleVariables(l layer) error {
	passed, set := l[keyPass], l[keySet]
	winner := map[string]value{}
	for _, v := range passed.values {
		winner[v.text] = v
	}
	for _, v := range set.values {
		if v.rank >= winner[v.name].rank {
			winner[v.name] = v
		}
	}
	for _, secret := range l[keySecret].values {
		if v, both := winner[secret.name]; both {
			return advice.New(fmt.Sprintf("%.80q is both a secret (%s) and a plain variable (%s)", secret.name, secret.source, v.source),
				"Remove one of them. A secret already gives the command a placeholder under that name.")
		}
	}
	if len(passed.values) > 0 && len(set.values) > 0 {
		passed.values = slices.DeleteFunc(slices.Clone(passed.values), func(v value) bool { return winner[v.text].name != "" })
		set.values = slices.DeleteFunc(slices.Clone(set.values), func(v value) bool { return winner[v.name] != v })
		l[keyPass], l[keySet] = passed, set
	}
	return nil
}
