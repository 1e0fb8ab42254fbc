# parallel-cc's settings. As written, this file changes nothing: remove the "# "
# before what you need. `parallel-cc config show` prints the values in effect.

sandbox {
  # default_provider = "native"     # or docker, e2b; auto tries native, then docker
  # fallback_chain   = ["docker"]   # tried next, in this order
  # timeout          = "1h"         # 0 for none
  # setup            = ["npm ci"]   # run inside the sandbox before the command
  # auto_cleanup     = true
}

network {
  # allow      = ["api.anthropic.com", "github.com", "@npm"]   # all else is closed
  # deny       = ["gist.github.com"]   # wins over allow
  # offline    = false
  # host_ports = [5432]   # ports of the host's loopback, brought in
  # publish    = [3000]   # ports of the sandbox, taken out
}

# Relative paths start at the workspace. They take ~ and globs.
filesystem {
  # allow_write        = ["~/scratch"]
  # deny_write         = ["migrations"]
  # deny_read          = ["**/.env"]   # besides ~/.ssh and the other credential stores
  # allow_read         = ["~/.npmrc"]
  # allow_unix_sockets = false
}

environment {
  # pass = ["CI"]
  # set  = { NODE_ENV = "test" }
}

# A demand: a provider that cannot enforce it is skipped.
limits {
  # memory    = "4g"
  # cpus      = 2
  # processes = 4096   # threads count too
  # tmp_size  = "4g"   # for each of /tmp, HOME and /dev/shm
}

# The command sees a placeholder. Only these hosts get the variable's value.
# secret "GITHUB_TOKEN" { hosts = ["github.com", "api.github.com"] }

agent {
  # model      = "sonnet"
  # max_turns  = 50
  # budget_usd = 5
}

provider "native" {
  # engine   = "auto"   # or bwrap, srt
  # srt_path = "/opt/srt/bin/srt"
}

provider "docker" {
  # image   = "claude-code:latest"
  # network = "none"   # the allow list still works; bridge and host are unfiltered
  # memory  = "4g"
  # cpus    = 2
}

# This block, even empty, lets auto send your files to E2B when nothing local
# works. It takes template, timeout and api_key; E2B_API_KEY is the usual way.
# provider "e2b" { template = "claude" }
