package config

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/parallel-cc/parallel-cc/core/advice"
)

// jsonKey maps a member of another tool's file to one of our keys, or to one of the fates below.
type jsonKey struct{ path, to string }

const (
	// ignored members are named in a notice. The policy is no weaker without them.
	ignored = "(ignored)"
	// refused members restrict something, so running without them would be weaker than asked.
	refused = "(refused)"
	// met members change nothing.
	met = "(met)"
)

func earlierToolKeys() []jsonKey {
	const providers = "sandbox.providers."
	return []jsonKey{
		{"$schema", met},
		{"sandbox.defaultProvider", keyProvider},
		{"sandbox.fallbackChain", keyChain},
		{providers + "native.srtPath", "provider.native.srt_path"},
		{providers + "native.allowedDomains", keyAllow},
		{providers + "native.allowWritePaths", keyWrite},
		{providers + "native.denyReadPaths", "filesystem.deny_read"},
		{providers + "docker.image", "provider.docker.image"},
		{providers + "docker.network", "provider.docker.network"},
		{providers + "docker.memoryLimit", "provider.docker.memory"},
		{providers + "docker.cpuLimit", "provider.docker.cpus"},
		{providers + "e2b.apiKey", keyAPIKey},
		{providers + "e2b.template", "provider.e2b.template"},
		{providers + "e2b.timeoutMinutes", keyE2BTime},
		{providers + "e2b.autoCleanup", "sandbox.auto_cleanup"},
		{"budget.perSessionDefault", "agent.budget_usd"},
	}
}

func srtKeys() []jsonKey {
	keys := []jsonKey{
		{"$schema", met},
		{"network.allowedDomains", keyAllow},
		{"network.deniedDomains", "network.deny"},
		{"network.allowAllUnixSockets", "filesystem.allow_unix_sockets"},
		{"network.strictAllowlist", met},
		{"network.deniedResolvedAddresses", refused},
		{"filesystem.allowWrite", keyWrite},
		{"filesystem.denyWrite", "filesystem.deny_write"},
		{"filesystem.denyRead", "filesystem.deny_read"},
		{"filesystem.allowRead", "filesystem.allow_read"},
		{"credentials", refused},
	}
	for name := range strings.FieldsSeq(`network.deniedDomainReasons network.allowUnixSockets network.allowLocalBinding
		network.allowMachLookup network.httpProxyPort network.socksProxyPort network.mitmProxy network.tlsTerminate
		network.parentProxy filesystem.disabled filesystem.allowGitConfig ignoreViolations enableWeakerNestedSandbox
		enableWeakerNetworkIsolation allowAppleEvents ripgrep mandatoryDenySearchDepth allowPty seccomp bwrapPath
		socatPath javaAgentJarPath windows git`) {
		keys = append(keys, jsonKey{name, ignored})
	}
	return keys
}

// jsonReader fills a document from another tool's JSON.
type jsonReader struct {
	*document
	keys    []key
	mapping []jsonKey
	skipped []string
}

func (d *document) readJSON(text []byte, keys []key, accept format) error {
	root, err := d.parseJSON(text)
	if err != nil {
		return err
	}
	has := func(names ...string) bool {
		return slices.ContainsFunc(root.children, func(n *node) bool { return slices.Contains(names, n.name) })
	}
	isEarlier := has("sandbox", "budget")
	isSrt := !isEarlier && (accept == srtFormat || has("network", "filesystem"))
	switch {
	case isSrt && accept == configFormat:
		return advice.New(d.path+" holds srt's settings", "Pass it with --srt-settings, or convert it with `parallel-cc config import`.")
	case isEarlier && accept == srtFormat:
		return advice.New(d.path+" holds parallel-cc's settings, not srt's", "Pass it with --config.")
	}

	r := jsonReader{document: d, keys: keys, mapping: earlierToolKeys()}
	if isSrt {
		r.mapping = srtKeys()
	}
	if err := r.object(root, ""); err != nil {
		return err
	}
	if len(r.skipped) > 0 {
		d.notices = append(d.notices, fmt.Sprintf("%s: ignored, as parallel-cc has no such setting: %s", d.path, strings.Join(r.skipped, ", ")))
	}
	writes, stated := d.layer[keyWrite]
	if isSrt && stated && !slices.ContainsFunc(writes.values, func(v value) bool { return path.Clean(v.text) == "." }) {
		d.notices = append(d.notices, writes.source+`: the workspace is writable even where filesystem.allowWrite leaves it out; put "." in denyWrite to prevent that`)
	}
	return nil
}

// object reads the members of n, whose paths start with prefix.
func (r *jsonReader) object(n *node, prefix string) error {
	if n.kind != objectNode {
		return r.errorAt(n.line, cmp.Or(strings.TrimSuffix(prefix, "."), "the file")+" must be an object", `Write it like { "key": "value" }.`)
	}
	if prefix == "sandbox.providers.e2b." {
		r.agreeToE2B(n.line)
	}
	known := r.namesUnder(prefix)
	for _, member := range n.children {
		var err error
		name := prefix + member.name
		mapped := slices.IndexFunc(r.mapping, func(k jsonKey) bool { return k.path == name })
		switch isKnown := slices.Contains(known, member.name); {
		case !isKnown && prefix == "budget.":
			r.skipped = append(r.skipped, printable(name))
		case !isKnown:
			err = advice.Wrap(unknown("key", member.name, known), r.at(member.line), "")
		case member.kind == nullNode:
		case mapped < 0:
			err = r.object(member, name+".")
		default:
			err = r.member(member, r.mapping[mapped])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *jsonReader) namesUnder(prefix string) []string {
	var names []string
	for _, k := range r.mapping {
		rest, under := strings.CutPrefix(k.path, prefix)
		if name, _, _ := strings.Cut(rest, "."); under && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func (r *jsonReader) member(n *node, mapped jsonKey) error {
	asksNothing := len(n.children) == 0 && (n.text == "" || n.text == "false")
	switch {
	case mapped.to == met, asksNothing && (mapped.to == ignored || mapped.to == refused || mapped.to == keyAPIKey):
		return nil
	case mapped.to == ignored:
		r.skipped = append(r.skipped, mapped.path)
		return nil
	case mapped.to == refused:
		return r.errorAt(n.line, mapped.path+" cannot be honoured, and the sandbox would be weaker without it",
			"Remove it, and state the same with --secret, --deny-read or --deny-host.")
	}

	k := r.keys[slices.IndexFunc(r.keys, func(k key) bool { return k.name == mapped.to })]
	items := []*node{n}
	if k.isList() {
		if n.kind != listNode {
			return r.notAList(n.line, mapped.path)
		}
		items = n.children
	}
	s := statement{source: r.at(n.line)}
	for _, item := range items {
		if item.kind != scalarNode {
			return r.errorAt(item.line, mapped.path+" takes text, a number, true or false here", "Give one plain value.")
		}
		if k.name == keyE2BTime {
			item.text = bareAsMinutes(item.text)
		}
		s.values = append(s.values, r.value(k, item.text, item.line))
	}
	r.layer[k.name] = s
	return nil
}
