# Builds and tests with no network at all. Claude Code cannot reach its API.

sandbox {
  fallback_chain = ["native", "docker"] # never the cloud
}

network {
  # Unlike an empty allow list, this also wins over --allow-host and secrets.
  offline = true
}
