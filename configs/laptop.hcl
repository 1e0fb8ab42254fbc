# A developer's machine: the native sandbox, and Docker where that cannot start.
# Files never leave the machine. Copy this to ~/.parallel-cc/config.hcl.

sandbox {
  default_provider = "native"
  fallback_chain   = ["docker"]
}

network {
  # The presets follow your own npm, Go and pip settings, so mirrors work.
  allow = ["api.anthropic.com", "github.com", "@npm", "@go", "@pip"]
}

filesystem {
  # ~/.ssh and the other credential stores are hidden already.
  deny_read = ["**/.env", "**/.env.local"]
}
