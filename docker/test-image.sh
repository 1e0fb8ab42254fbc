#!/usr/bin/env bash
# Really builds the official image, and runs the conformance suite in the result.
# No image registry is needed: the two bases are made from Debian's packages and
# this machine's Node and Go. Run it as root on Debian. It takes some minutes.
set -euo pipefail
cd "$(dirname "$0")/.."

# shellcheck source=scripts/lib/common.sh
. scripts/lib/common.sh
# shellcheck source=scripts/lib/docker.sh
. scripts/lib/docker.sh
work=$(mktemp -d)
trap 'docker_down; rm -rf --one-file-system "$work"' EXIT
need mmdebstrap:mmdebstrap
docker_up --private

echo "Making the base images" >&2
root=$work/root
# shellcheck disable=SC1091 # not a file of ours
release=$(. /etc/os-release && echo "$VERSION_CODENAME")
# shellcheck disable=SC2016 # apt expands these itself
mirror=$(apt-get indextargets --format '$(REPO_URI)' "Codename: $release" 'Origin: Debian' | sed -n 1p)
mmdebstrap --quiet --variant=apt --include=ca-certificates "$release" "$root" ${mirror:+"$mirror"}
# The steps trust what this machine trusts, which matters behind a company proxy.
trust=/usr/local/share/host-certificates.pem
install -D -m 644 /etc/ssl/certs/ca-certificates.crt "$root$trust"
import() {
	tar -C "$root" -c . | docker import --change "ENV $2" - "$1" >/dev/null
}

cp -aL "$(go env GOROOT)" "$root/usr/local/go"
import local-go "PATH=/usr/local/go/bin:/usr/bin:/bin SSL_CERT_FILE=$trust"
rm -rf "$root/usr/local/go"

install -D "$(command -v node)" "$root/usr/local/bin/node"
mkdir -p "$root/usr/local/lib/node_modules"
cp -aL "$(dirname "$(readlink -f "$(command -v npm)")")/.." "$root/usr/local/lib/node_modules/npm"
ln -s ../lib/node_modules/npm/bin/npm-cli.js "$root/usr/local/bin/npm"
import local-node "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin NODE_EXTRA_CA_CERTS=$trust"

# As `parallel-cc image build` does it, from the embedded files.
GOPROXY=$(go env GOPROXY) NPM_CONFIG_REGISTRY=$(npm config get registry) \
PARALLEL_CC_TEST_BASE=local-node PARALLEL_CC_TEST_GO_BASE=local-go \
	go -C adapters/docker test -tags official -count 1 -timeout 30m -v -run '^TestOfficialImage$' .

compose=(docker compose)
if ! docker compose version >/dev/null 2>&1; then
	compose=(docker-compose)
	if ! command -v docker-compose >/dev/null; then
		echo "Compose is not installed, so docker-compose.yml was not tested." >&2
		exit 0
	fi
fi
# From the checkout. This engine has no bridge, and the classic builder needs no plugin.
printf 'services: {sandbox: {build: {network: host}}}\n' >"$work/host-network.yml"
compose+=(--file docker/docker-compose.yml --file "$work/host-network.yml")
docker image rm --no-prune claude-code:latest >/dev/null
DOCKER_BUILDKIT=0 "${compose[@]}" build --build-arg BASE=local-node --build-arg GO_BASE=local-go \
	--build-arg "GOPROXY=$(go env GOPROXY)" --build-arg "NPM_CONFIG_REGISTRY=$(npm config get registry)"
install -d -o 1000 "$work/project"
# shellcheck disable=SC2016 # for the shell inside
WORKSPACE=$work/project CPUS=1 "${compose[@]}" run --rm -T sandbox \
	sh -c 'claude --version && touch made "$HOME/made" && grep "^CapBnd:.0*$" /proc/self/status' </dev/null
test -e "$work/project/made"
