package wire

// Addition starts an entry of Exec.Env, as in "+NAME=VALUE", whose value the guest
// merges with the variable's own. Only the guest knows what an image has set.
const Addition = "+"

// HostnameWord stands for the sandbox's host name in the value of an Addition.
const HostnameWord = "{hostname}"

// Variables through which the holder and the guest find what the other has made.
const (
	// WrappersVariable names the folder in which the guest puts its wrappers for ssh and git.
	WrappersVariable = "PARALLEL_CC_WRAPPERS"
	// ProxyVariable holds the proxy's URL for those wrappers.
	ProxyVariable = "ALL_PROXY"
)
