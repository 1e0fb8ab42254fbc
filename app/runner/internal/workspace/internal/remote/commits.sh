# Packs a commit of the command's, less what the host has from the other arguments.
tip=$1
shift
export GIT_ALTERNATE_OBJECT_DIRECTORIES=.git/objects
{
	echo "$tip"
	for have; do
		refuses has "$have" || echo "^$have"
	done
} >"$kit/revs"
# Status 3 tells damaged history from a failure of this machine.
pack() { kit pack-objects -q --revs --thin --delta-base-offset --stdout <"$kit/revs" >"$1"; }
if ! pack "$kit/out.pack"; then
	refuses pack /dev/null || exit 2
	exit 3
fi
