# Work goes to an E2B VM, and runs on this machine when E2B cannot take it.
# The key comes from E2B_API_KEY.

sandbox {
  default_provider = "e2b"
  fallback_chain   = ["native", "docker"]
}

network {
  # Plain domains only: another port or a private address would skip E2B.
  allow = ["api.anthropic.com", "github.com", "@npm"]
}

filesystem {
  deny_read = ["**/.env"] # hidden files are not sent
}

provider "e2b" {
  template = "claude"
  timeout  = "1h"
}
