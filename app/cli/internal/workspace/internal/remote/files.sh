# Prints the ID of a commit of the files, then the lines of the refs.
sent=$1 untracking=$2

mkdir -p "$kit"
[ -f "$kit/git/HEAD" ] || init --bare "$kit/git"
kit cat-file -e "$sent" 2>/dev/null || sent=

index=$kit/index.$$
trap 'rm -f "$index" "$index.theirs"' EXIT
export GIT_INDEX_FILE="$index"
[ ! -f "$kit/git/index" ] || cp -p "$kit/git/index" "$index"

# What the command told git to track, or not to, counts for ignored files.
if [ -n "$sent" ] && [ -f .git/index ] && cp .git/index "$index.theirs"; then
	(GIT_INDEX_FILE=$index.theirs && kit diff-index --cached --diff-filter="A$untracking" "$sent" 2>/dev/null) |
		sed -n '/^:[0-9]* 160000/d; s/^:[0-9]* \([0-9]*\) [0-9a-f]* \([0-9a-f]*\) ./\1 \2/p' |
		kit update-index --index-info
fi

add() {
	# git looks into a nested repository once the index has any path in it.
	marker=$(kit hash-object --stdin </dev/null) last=
	while nested=$(kit ls-files --others --exclude-standard | grep '/"\{0,1\}$') && [ "$nested" != "$last" ]; do
		last=$nested
		printf '%s\n' "$nested" | sed "s|/\(\"\{0,1\}\)\$|/.parallel-cc-marker\1|; s|^|100644 $marker	|" |
			kit update-index --index-info
	done
	kit add --all --ignore-errors 2>"$kit/said"
}
if ! add || [ -s "$kit/said" ]; then
	chmod -R u+rX . 2>/dev/null || true
	# git cannot store a pipe or a socket, so a file that became one is gone.
	find . -name .git -prune -o \( -type p -o -type s \) -print0 | kit update-index -z --force-remove --stdin
	# Status 1 is for files that git refuses. The host names them to the user.
	add && status=0 || status=$?
	cat "$kit/said" >&2
	[ "$status" -le 1 ]
fi

tree=$(kit write-tree)
work=$(kit commit-tree ${sent:+-p "$sent"} -m files "$tree")
printf '%s\n' "$work" ${sent:+"^$sent"} | kit pack-objects -q --revs --thin --delta-base-offset --stdout >"$kit/out.pack"

echo "$work"
cd .git 2>/dev/null || exit 0
find HEAD packed-refs refs/heads refs/stash -type f -exec grep '' /dev/null {} + 2>/dev/null || true
