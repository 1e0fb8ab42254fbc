# Packs a commit of the command's, less what the host has from the other arguments.
tip=$1
shift
export GIT_ALTERNATE_OBJECT_DIRECTORIES=.git/objects
{
	echo "$tip"
	for have; do
		if kit cat-file -e "$have" 2>/dev/null; then echo "^$have"; fi
	done
} >"$kit/revs"
# Status 3 tells damaged history from a failure of this machine.
kit rev-list --objects --stdin <"$kit/revs" >/dev/null || exit 3
kit pack-objects -q --revs --thin --delta-base-offset --stdout <"$kit/revs" >"$kit/out.pack"
