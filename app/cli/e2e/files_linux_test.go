package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

func TestWritesOutsideAreRefusedUnlessAllowed(t *testing.T) {
	each(t, localAsBoth, func(w *world) {
		outside := w.write("../outside/file", "kept")
		act := "echo changed >" + outside
		w.attempt(act)
		w.is.Equal(w.read("../outside/file"), "kept")
		w.ok(script(act, "--allow-write", "../outside")...)
		w.is.Equal(w.read("../outside/file"), "changed\n")
	})
}

func TestCredentialsAndOtherRunsAreHidden(t *testing.T) {
	each(t, []string{"bwrap", "srt", "bwrap-user", "srt-user"}, func(w *world) {
		key, notes := w.write("../home/.ssh/id_test", "key "), w.write("../home/notes", "notes ")
		login := w.write("../home/.claude/.credentials.json", "login ")
		temp, err := os.CreateTemp("/tmp", "pcc-test-")
		w.is.NoErr(err)
		defer os.Remove(temp.Name())
		_, err = temp.WriteString("temp ")
		w.is.NoErr(err)
		w.is.NoErr(temp.Chmod(0o644))
		w.ok("run", "--", "true")

		read := "cat " + key + " " + notes + " " + login + " " + temp.Name() + " " + w.home + "/.parallel-cc/runs/*/record.json"
		w.is.Equal(w.attempt(read), "notes ")
		w.is.Equal(w.attempt(read, "--allow-read", "~/.ssh", "--allow-read", temp.Name(), "--deny-read", "~/notes"), "key temp ")
	})
}

func TestToolchainsInTheRealHomeRun(t *testing.T) {
	each(t, nativeTargets, func(w *world) {
		w.write("../home/.pyenv/version", "found")
		w.is.NoErr(os.Chmod(w.write("../home/.local/bin/tool", "#!/bin/sh\ncat \"$PYENV_ROOT/version\"\n"), 0o755))
		w.setenv("PATH", w.home+"/.local/bin:"+w.at("bin")+":"+systemPath())
		w.is.Equal(w.ok("run", "--", "tool"), "found")
	})
}

func TestPathRulesInTheWorkspace(t *testing.T) {
	each(t, localTargets, func(w *world) {
		w.write("app/.env", "secret")
		w.write("vault/key", "tracked")
		w.write("config/prod.json", "kept")
		w.write("config/other", "movable")
		w.sh("git add vault config && git commit -qm more")
		rules := []string{"--deny-read", "**/.env", "--deny-read", "vault", "--deny-write", "config/*.json"}

		const act = "cat app/.env vault/key; echo changed >config/prod.json"
		w.is.Equal(w.attempt(act, rules...), "")
		w.is.Equal(w.read("config/prod.json"), "kept")

		// Hidden files are committed neither as emptied nor as deleted.
		w.ok(script("echo x >new && mv config/other moved && git add -A && git commit -qm inside", rules...)...)
		w.is.Equal(w.sh("git show --name-only --no-renames --format= HEAD; git status --porcelain"), "config/other\nmoved\nnew\n?? app/")
		w.is.Equal(w.attempt(act), "secrettracked")
		w.is.Equal(w.read("config/prod.json"), "changed\n")
	})
}

func TestALinkedWorktree(t *testing.T) {
	each(t, localAsBoth, func(w *world) {
		w.sh("git worktree add -q -b side ../linked")
		w.cwd = w.at("linked")
		config := w.read(".git/config")
		w.ok(script("echo x >a; git add a; git commit -qm inside && git worktree prune")...)
		w.is.Equal(w.sh("git -C ../repo log -1 --format=%s side; git status --porcelain"), "inside")

		const plant = `common=$(git rev-parse --git-common-dir); echo x >"$common/hooks/pre-commit"; git config core.pager planted; echo x >.git`
		w.attempt(plant)
		w.is.Equal(w.read(".git/hooks/pre-commit")+w.read(".git/config"), "absent"+config)
		w.contains(w.read("../linked/.git"), "gitdir: ")

		w.attempt(plant, "--allow-write", w.repo+"/.git/hooks")
		w.is.Equal(w.read(".git/hooks/pre-commit"), "x\n")
	})
}

func TestTheHostsGitUsesNothingThatTheCommandWrote(t *testing.T) {
	each(t, localAsBoth, func(w *world) {
		w.sh(`git init -q ../lib && git -C ../lib commit -q --allow-empty -m lib &&
			git -c protocol.file.allow=always submodule -q add ../lib lib && git commit -qm submodule`)
		p := w.start(script(`git -C lib status -s && echo submodule-works
			printf '#!/bin/sh\ntouch "$HOME/planted"\n' >hook; chmod +x hook
			cp hook .git/modules/lib/hooks/post-commit; cp hook .git/hooks/post-commit
			mv .git moved && cp -a moved .git && cp hook .git/hooks/post-commit
			cp -a .git fake; cp hook fake/hooks/post-commit; echo ../fake >.git/commondir
			test -s .git/commondir && echo planted-commondir; exit 7`)...).exits(7)
		w.contains(p.stdout.String(), "submodule-works", "planted-commondir")
		w.contains(p.stderr.String(), "commondir")

		const commit = "git commit -q --allow-empty -m host && git -C lib commit -q --allow-empty -m host"
		w.sh(commit)
		w.is.Equal(w.read("../home/planted")+w.read("moved"), "absentabsent")
		// The hook does work when the user installs it.
		w.sh("cp hook .git/hooks/post-commit && " + commit)
		w.is.Equal(w.read("../home/planted"), "")
	})
}

func TestProtectedFiles(t *testing.T) {
	each(t, localAsBoth, func(w *world) {
		w.write(".envrc", "kept")
		w.write("shared/settings.json", "kept")
		w.sh("ln -s shared .vscode")
		const act = "echo changed >.envrc; echo changed >.vscode/settings.json; echo new >.mcp.json"
		p := w.start(script("(" + act + ") 2>/dev/null; exit 7")...).exits(7)
		w.is.Equal(w.read(".envrc")+w.read("shared/settings.json"), "keptkept")
		w.contains(p.stderr.String(), ".mcp.json")

		w.attempt(act, "--allow-write", ".envrc")
		w.is.Equal(w.read(".envrc")+w.read("shared/settings.json"), "changed\nkept")
	})
}

func TestNoHostProgramComesFromTheWorkspace(t *testing.T) {
	each(t, nativeTargets, func(w *world) {
		for _, name := range []string{"git", "bwrap", "srt", "npm", "node", "socat"} {
			w.is.NoErr(os.Chmod(w.write("bin/"+name, "#!/bin/sh\ntouch "+filepath.Join(w.home, "planted")+"\n"), 0o755))
		}
		w.setenv("PATH", w.repo+"/bin:"+w.at("bin")+":"+systemPath())
		w.ok("run", "--branch", "auto", "--allow-host", "@npm", "--", "touch", "new")
		w.start("doctor").exits(0)
		w.is.Equal(w.read("../home/planted"), "absent")
		w.sh("git --version")
		w.is.Equal(w.read("../home/planted"), "")
	})
}

func TestAWorkspaceThatHoldsTheHomeIsRefused(t *testing.T) {
	each(t, []string{"bwrap"}, func(w *world) {
		for _, dir := range []string{w.home, w.root, "/"} {
			w.refused("run", "--repo", dir, "--", "touch", "ran")
		}
		w.is.Equal(len(w.runs()), 0)
	})
}
