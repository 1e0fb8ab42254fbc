sent=$1 branch=$2 subdir=$3

init --bare "$kit/git"
kit index-pack "$kit/git/objects/pack/pack-sent.pack" >/dev/null
kit read-tree --reset -u "$sent"

init .
for file in "$kit"/git/objects/pack/pack-sent.*; do
	ln "$file" .git/objects/pack/ 2>/dev/null || cp "$file" .git/objects/pack/
done
cp -p "$kit/git/index" .git/index
# LFS files are here with their content, and become pointers again on the host.
mkdir -p .git/info "./$subdir"
echo '* -filter' >.git/info/attributes
git --git-dir=.git symbolic-ref HEAD "refs/heads/$branch"
git --git-dir=.git update-ref HEAD "$sent"
