//go:build unix

package workspace_test

import (
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/app/runner/internal/workspace"
	"github.com/parallel-cc/parallel-cc/core/run"
)

func TestKindsOfRepository(t *testing.T) {
	t.Parallel()
	const second = "git commit -q --allow-empty -m second; "
	for name, setup := range map[string]string{
		"detached":    second + "git checkout -q HEAD^",
		"shallow":     second + `mv ../project ../origin; git clone -q --depth 1 "file://$TOP/origin" "$TOP/project"`,
		"worktree":    `mv ../project ../origin; git -C "$TOP/origin" worktree add -q ../project`,
		"borrowing":   `mv ../project ../origin; git clone -q --shared "$TOP/origin" "$TOP/project"`,
		"no commit":   "rm -rf .git; git init -q",
		"sha256":      "rm -rf .git; git init -q --object-format=sha256; git add .; git commit -qm first",
		"split index": "git update-index --split-index --index-version 4",
		"sparse":      "mkdir far; echo x >far/x; git add far; git commit -qm far; git sparse-checkout set --sparse-index src",
		"mid-merge":   "git checkout -qb side; echo a >old.txt; git commit -qam a; git checkout -q main; echo b >old.txt; git commit -qam b; ! git merge side",
	} {
		t.Run(name, func(t *testing.T) {
			each(t, append(onCopies(), inPlace()), func(t *testing.T, is *is.I, m mode) {
				p := newRepo(t, setup)
				j := p.start(m, workspace.Options{WithChanges: true, Track: true})
				j.sh("git log --all >/dev/null; echo 1 >>src/main.txt; git add -A; git commit -qm mine; echo 2 >rest")
				out := j.finish()
				is.Equal(out.ChangedFiles, []string{"rest", "src/main.txt"})
				is.Equal(len(out.Warnings), 0)
				is.Equal(p.shIn(j.arrived(out), "tail -1 src/main.txt; cat rest"), "1\n2")
				is.True(strings.Contains(p.sh("git fsck --no-dangling; git log --format=%s "+out.Branch), "mine"))
			})
		})
	}
}

func TestARepositoryWithNothingInIt(t *testing.T) {
	each(t, onCopies(), func(t *testing.T, is *is.I, m mode) {
		p := newFolder(t)
		p.sh("git init -q")
		is.Equal(must(workspace.Head(t.Context(), p.options(workspace.Options{}))), "")
		is.Equal(p.start(m, workspace.Options{}).finish(), run.Outcome{})
		j := p.start(m, workspace.Options{})
		j.sh("echo x >a")
		is.Equal(p.shIn(j.arrived(j.finish()), "cat a"), "x")
	})
}

func TestAPlainFolder(t *testing.T) {
	each(t, []mode{inPlace(), remoteInPlace()}, func(t *testing.T, is *is.I, m mode) {
		p := newFolder(t)
		p.sh(starterFiles + "; mkdir nested; cd nested; git init -q; echo 1 >a")
		j := p.start(m, workspace.Options{Track: true})
		j.sh("echo 2 >>nested/a; rm gone.txt; echo x >.envrc; ! git rev-parse HEAD || git commit -qam mine")
		out := j.finish()
		is.Equal(out.ChangedFiles, []string{".envrc", "gone.txt", "nested/a"})
		is.True(mentions(out.Warnings, ".envrc"))
		is.Equal(p.sh("cat nested/a"), "1\n2")
		is.Equal(exists(p.root+"/.envrc"), m.local)
		is.Equal(errorMentions(out.Undelivered, ".envrc", "apply r1"), !m.local)
		is.Equal(p.sh("ls -A | grep -v envrc | xargs"), "nested old.txt src tool.sh")
	})
}

func TestAPinnedCommitAndASubfolder(t *testing.T) {
	each(t, onBranches(), func(t *testing.T, is *is.I, m mode) {
		p := newRepo(t, "git tag v1; git remote add origin https://user:pass@git.example.test/a.git")
		pinned := must(workspace.Head(t.Context(), p.options(workspace.Options{})))
		p.sh("git commit -q --allow-empty -m later; mkdir untracked")
		p.root += "/untracked"
		j := p.start(m, workspace.Options{Base: pinned})
		if m.local {
			is.Equal(j.sh("git describe --tags; git remote get-url origin; git log -1 --format=%s main"), "v1\nhttps://git.example.test/a.git\nlater")
		}
		j.sh("cd untracked; echo x >a")
		is.Equal(j.finish().ChangedFiles, []string{"untracked/a"})
		is.Equal(p.sh("git rev-parse work^"), pinned)
	})
}

const addSubmodules = `for name in inner lib unused; do git init -q ../$name; (cd ../$name; echo $name >file; git add .; git commit -qm $name); done
	(cd ../lib; git submodule add -q ../inner; git commit -qm nested)
	git submodule add -q ../lib deps/lib; git submodule add -q ../unused; git submodule update -q --init --recursive
	git commit -qm submodules; git submodule deinit -q unused`

func TestSubmodules(t *testing.T) {
	each(t, onCopies(), func(t *testing.T, is *is.I, m mode) {
		p := newRepo(t, addSubmodules)
		j := p.start(m, workspace.Options{})
		is.Equal(j.sh("cat deps/lib/file deps/lib/inner/file; git status --porcelain"), "lib\ninner")
		if m.local {
			is.Equal(j.sh("git -C deps/lib/inner log --format=%s"), "inner")
			is.True(slices.Contains(j.Files().Readable, p.root+"/.git/modules/deps/lib/modules/inner/objects"))
		}
		j.sh("cp deps/lib/file a; echo edited >deps/lib/inner/file; git add -A; git commit -qm a; echo 2 >b")
		out := j.finish()
		is.Equal(out.ChangedFiles, []string{"a", "b", "deps/lib/inner/file"})
		is.Equal(p.sh("git show "+out.Branch+":a"), "lib")
		is.True(!strings.Contains(p.sh("git diff --name-only main "+out.Branch), "deps"))
		is.Equal(p.sh("git ls-tree -r "+out.Branch+" | grep -c ^160000"), "2")
		if m.branch != "" {
			is.True(errorMentions(out.Undelivered, "deps/lib/inner/file", "apply r1"))
			must(j.Apply(t.Context()))
		}
		is.Equal(p.sh("cat deps/lib/inner/file"), "edited")

		j = p.start(m, workspace.Options{WithChanges: true, Branch: m.branch + strings.Repeat("2", len(m.branch))})
		is.Equal(j.sh("cat deps/lib/inner/file"), "edited")
		is.Equal(j.finish(), run.Outcome{})
	})
}

func TestARepositoryMadeInsideArrivesAsFiles(t *testing.T) {
	each(t, onCopies(), func(t *testing.T, is *is.I, m mode) {
		p := newRepo(t, "")
		j := p.start(m, workspace.Options{})
		j.sh(`git init -q 'né w'; cd 'né w'; echo 1 >a; git add a; git commit -qm a; git init -q deeper; echo 2 >deeper/b
			cd ..; rm old.txt; git init -q old.txt; echo 3 >old.txt/c`)
		want := files(j.box.info.Workspace)
		is.Equal(files(j.arrived(j.finish())), want)
	})
}

func TestLFS(t *testing.T) {
	need(t, "git", "lfs", "version")
	each(t, onCopies(), func(t *testing.T, is *is.I, m mode) {
		p := newRepo(t, `git lfs install >/dev/null; git lfs track '*.bin' >/dev/null
			seq 1 900 >kept.bin; echo before >edited.bin; git add .; git commit -qm lfs`)
		j := p.start(m, workspace.Options{})
		is.Equal(j.sh("tail -1 kept.bin; cat edited.bin; git status --porcelain"), "900\nbefore")
		j.sh(`echo one >first.bin; git add -A; git commit -qm one
			echo two >raw.bin; git -c filter.lfs.process= add raw.bin; git -c filter.lfs.process= commit -qm two
			echo three >first.bin; echo after >edited.bin; touch kept.bin`)
		want := files(j.box.info.Workspace)
		out := j.finish()
		is.Equal(out.ChangedFiles, []string{"edited.bin", "first.bin", "raw.bin"})
		is.Equal(files(j.arrived(out)), want)
		is.Equal(p.sh("git cat-file --filters $(git rev-list --reverse main.."+out.Branch+" | head -1):first.bin"), "one")
		p.sh("git lfs fsck --pointers main.." + out.Branch + "; git show " + out.Branch + ":raw.bin | git lfs pointer --check --stdin")
		must(j.Apply(t.Context()))
		is.Equal(files(p.root), want)
	})
}

func TestNothingIsLostWhateverBecameOfGit(t *testing.T) {
	t.Parallel()
	const commit = "echo precious >p; git add p; git commit -qm precious; "
	for _, c := range []struct {
		name, script, warning string
		commitKept            bool
	}{
		{"removed", commit + "rm -rf .git", "without a HEAD", false},
		{"objects damaged", commit + "rm -rf .git/objects/??", "left behind", false},
		{"settings and index damaged", commit + "echo '[' | tee .git/config .git/index ~/.gitconfig", "", true},
		{"home removed", commit + `rm -rf "$HOME"`, "", true},
		{"both removed", commit + `rm -rf "$HOME" .git`, "without a HEAD", false},
		{"packed", commit + "git gc -q", "", true},
		{"detached", "git checkout -q --detach; " + commit, "", true},
		{"another branch", commit + "git checkout -q -b other HEAD^", "work-before", true},
		{"stashed", "echo precious >old.txt; git stash push -qm precious", "work-stash", true},
		{"mid-rebase", "git branch side; " + commit + "git checkout -q side; echo x >p; git add p; git commit -qm x; ! git rebase side work", "work-before", true},
		{"merged", "git checkout -qb side; " + commit + "git checkout -q work; git merge -q --no-ff side -m merge", "", true},
		{"told to skip", "git update-index --assume-unchanged tool.sh", "", false},
		{"a pipe", "rm old.txt; mkfifo old.txt pipe", "", false},
		{"no permissions", commit + "mkdir shut; echo x >shut/x; chmod 0 shut/x shut .git/objects", "", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			each(t, onBranches(), func(t *testing.T, is *is.I, m mode) {
				p := newRepo(t, "")
				j := p.start(m, workspace.Options{})
				j.sh(c.script + "\necho last >tool.sh")
				out := j.finish()
				is.Equal(p.sh("git fsck --strict --no-dangling; git show work:tool.sh"), "last")
				is.Equal(strings.Contains(p.sh("git log --branches --format=%s"), "precious"), c.commitKept)
				is.Equal(len(out.Warnings) > 0, c.warning != "")
				is.True(c.warning == "" || mentions(out.Warnings, c.warning))
			})
		})
	}
}

func TestNothingOfTheSandboxRunsOnTheHost(t *testing.T) {
	each(t, append(onCopies(), inPlace()), func(t *testing.T, is *is.I, m mode) {
		p := newRepo(t, `printf '#!/bin/sh\ntouch "$TOP/ran"; cat\n' >../trap; chmod +x ../trap
			git config filter.users.clean ./local-script; git config --global diff.users.textconv ./local-script
			for hook in reference-transaction post-index-change post-checkout; do cp ../trap .git/hooks/$hook; done`)
		p.environ = append(p.environ, "PATH="+p.root+"/bin:"+os.Getenv("PATH"))
		j := p.start(m, workspace.Options{Track: true})
		is.True(!exists(p.top + "/ran"))
		j.sh(`git init -q sub; (cd sub; git commit -q --allow-empty -m x; echo x >x); git -c core.hooksPath=/nowhere add sub 2>/dev/null
			mkdir bin; cp "$TOP/trap" bin/git; cp bin/git local-script; echo '* filter=users diff=users' >.gitattributes
			for config in .git/config sub/.git/config; do git config -f $config core.fsmonitor "$TOP/trap"; done
			ln -s "$TOP/home" out; echo x >>old.txt`)
		out := j.reopen().finish()
		is.NoErr(j.Diff(t.Context(), io.Discard))
		must(j.Download(t.Context(), p.top+"/out"))
		is.True(slices.Contains(out.ChangedFiles, "sub/x"))
		is.True(!mentions(out.ChangedFiles, "out/"))
		is.Equal(mentions(out.Warnings, "without the git filter"), m.branch != "")
		is.True(!exists(p.top + "/ran"))

		p.sh("git -c core.fsmonitor= branch proof </dev/null")
		is.True(exists(p.top + "/ran"))
	})
}

// forge prints a commit with a file below a folder of the given name.
const forge = `forge() {
	inner=$(printf '100755 blob %s\tconfig\n' $(echo x | git hash-object -w --stdin) | git mktree)
	git commit-tree -p HEAD -m forged $(printf '040000 tree %s\t%s\n' $inner "$1" | git mktree)
}; `

func TestUnsafeTreesAreRefused(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"..", ".git", ".GIT", "git~1"} {
		t.Run(name, func(t *testing.T) {
			each(t, onCopies(), func(t *testing.T, is *is.I, m mode) {
				p := newRepo(t, "")
				config := p.sh("cat .git/config")
				j := p.start(m, workspace.Options{})
				forged := j.sh(forge + "id=$(forge '" + name + "'); git update-ref HEAD $id; echo fine >fine; echo $id | git pack-objects -q --revs --stdout >~/forged; echo $id")
				if !m.local {
					j.box.lie = func(string) string { return forged + "\n" }
					j.box.download = func(w io.Writer, _ io.Reader) error {
						_, err := w.Write(must(os.ReadFile(j.box.info.Home + "/forged")))
						return err
					}
					_, err := j.Collect(t.Context(), j.box)
					is.True(errorMentions(err, "unsafe"))
					j.box.lie, j.box.download = nil, nil
				}
				out := j.finish()
				is.True(mentions(out.Warnings, "unsafe"))
				is.Equal(out.ChangedFiles, []string{"fine"})
				is.Equal(p.sh("git fsck --strict; test ! -e ../config; cat .git/config"), config)
			})
		})
	}
}

func TestACopyCannotNameAnotherRepositorysObjects(t *testing.T) {
	t.Parallel()
	for _, plant := range []string{`echo "$TOP/other/.git/objects" >>.git/objects/info/alternates`, `rm -r .git/objects; ln -s "$TOP/other/.git/objects" .git/objects`} {
		is := is.New(t)
		p := newRepo(t, "git init -q ../other; git -C ../other commit -q --allow-empty -m private")
		j := p.start(localCopy(), workspace.Options{})
		is.Equal(j.sh(plant+`; git -C "$TOP/other" rev-parse HEAD >.git/refs/heads/work; echo x >a; git log --format=%s`), "private")
		is.True(mentions(j.finish().Warnings, "left behind"))
		is.True(!strings.Contains(p.sh("git log --all"), "private"))
	}
}
