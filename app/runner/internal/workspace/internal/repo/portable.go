package repo

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Portability says whether a setting of the user's can be given to git in a sandbox.
type Portability int

// The kinds of setting.
const (
	Portable Portability = iota
	// Replaced describes the checkout or the machine, and the sandbox gets a value of its own.
	Replaced
	// HostOnly is or leads to a credential, needs the host's network, or belongs to an unknown program.
	HostOnly
)

const (
	// knownSections are git's own, and those of a few tools that keep no secret there. Any
	// other may hold a token under a name that gives no hint of it.
	knownSections = `add advice alias am apply attr author blame branch checkout clean clone color column commit commitgraph
		committer completion core diff difftool fastimport feature fetch format fsck gc gpg grep gui help hook i18n index init
		interactive log lsrefs mailinfo mailmap merge mergetool notes pack pager pretty protocol pull push rebase receive remote
		remotes repack rerere reset revert sequence showbranch sparse splitindex ssh stash status submodule tag tar trailer
		transfer uploadpack url user versionsort web worktree filter http
		absorb delta gitflow hooks lfs`
	replacedSections = `extensions include includeif maintenance safe`
	replacedShapes   = `core.bare core.worktree core.repositoryformatversion core.excludesfile core.attributesfile core.filemode
		core.symlinks core.ignorecase core.precomposeunicode core.fsmonitor index.sparse lfs.storage user.name user.email
		submodule.active submodule.*.active submodule.*.url`
	hostOnlyShapes = `core.askpass core.gitproxy core.sshcommand remote.*.proxy`
	// portableHTTP are the names under http that concern neither credentials nor the way out.
	portableHTTP = `postbuffer version lowspeedlimit lowspeedtime maxrequests followredirects useragent sslverify`

	programShapes = `core.pager core.editor sequence.editor interactive.difffilter diff.external diff.*.command
		diff.*.textconv merge.*.driver filter.*.clean filter.*.smudge filter.*.process`
	pathShapes = `core.hookspath commit.template init.templatedir blame.ignorerevsfile diff.orderfile mailmap.file
		gpg.*.allowedsignersfile`
	signingKeys = `commit.gpgsign tag.gpgsign tag.forcesignannotated push.gpgsign`
)

// secretText matches an address with a user in it, other than one for ssh, and the usual ways to write a token.
var secretText = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(https?|ftps?)://[^/\s]*@|://[^/\s]*:[^/\s]*@|authorization:|bearer |\bpass:|openssl .* -k |` +
		`(token|passw(or)?d|passphrase|secret|api[-_]?key)\w*(=|: )|--(token|password|passphrase) |\b(gh[pousr]_|github_pat_|glpat-|sk-)\w{8}`)
})

func listed(list, word string) bool {
	for item := range strings.FieldsSeq(list) {
		if item == word {
			return true
		}
	}
	return false
}

// Parts returns the section, the subsection, which may be empty, and the name of the key.
func (s Setting) Parts() (section, subsection, name string) {
	first, last := strings.IndexByte(s.Key, '.'), strings.LastIndexByte(s.Key, '.')
	if first < last {
		subsection = s.Key[first+1 : last]
	}
	return s.Key[:max(first, 0)], subsection, s.Key[last+1:]
}

// Portability classifies the setting.
func (s Setting) Portability() Portability {
	section, subsection, name := s.Parts()
	isSecretName := slices.ContainsFunc([]string{"token", "passw", "secret", "apikey"}, func(word string) bool { return strings.Contains(name, word) })
	// The sandbox has no key to sign in with, while it may well reach the address that was typed.
	toSSH := section == "url" && name == "insteadof" && strings.HasPrefix(s.Value, "http") &&
		(strings.HasPrefix(subsection, "ssh://") || !strings.Contains(subsection, "://") && strings.Contains(subsection, ":"))
	switch {
	case listed(replacedSections, section), listed(replacedShapes, s.Shape()), section == "filter" && subsection == "lfs":
		return Replaced
	case !listed(knownSections, section), listed(hostOnlyShapes, s.Shape()), section == "http" && !listed(portableHTTP, name),
		isSecretName && section != "alias", toSSH:
		return HostOnly
	case strings.ContainsAny(subsection+s.Value, ":=_- ") && secretText().MatchString(subsection+" "+s.Value):
		return HostOnly
	}
	return Portable
}

// Program returns the program that the setting makes git start, or "" if there is none or only a shell could tell.
func (s Setting) Program() string {
	section, _, _ := s.Parts()
	isSwitch := !IsTrue(s.Value) || listed("true yes on 1", strings.ToLower(s.Value))
	if isSwitch || section != "pager" && !listed(programShapes, s.Shape()) {
		return ""
	}
	command, end := strings.TrimSpace(s.Value), " "
	if strings.HasPrefix(command, `"`) || strings.HasPrefix(command, "'") {
		command, end = command[1:], command[:1]
	}
	if program, _, _ := strings.Cut(command, end); !strings.ContainsAny(program, "=$`(){};|&<>\\\n") {
		return program
	}
	return ""
}

// IsPath reports whether the value names a file or folder.
func (s Setting) IsPath() bool { return s.Value != "" && listed(pathShapes, s.Shape()) }

// TurnsOnSigning reports whether the setting makes git sign unasked.
func (s Setting) TurnsOnSigning() bool { return listed(signingKeys, s.Key) && IsTrue(s.Value) }
