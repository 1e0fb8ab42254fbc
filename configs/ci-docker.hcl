# A CI runner: Docker or nothing, with bounds on time, memory and spending.
# Name this file with --config or PARALLEL_CC_CONFIG. It then needs no trust
# step, and a .parallel-cc.hcl in the checkout is not read.

sandbox {
  default_provider = "docker" # with no chain, it never falls back
  timeout          = "30m"
}

network {
  allow = ["api.anthropic.com", "@npm"]
}

environment {
  pass = ["CI"]
}

limits {
  memory    = "4g"
  cpus      = 2
  processes = 1024
  tmp_size  = "8g"
}

agent {
  max_turns  = 50
  budget_usd = 5
}

provider "docker" {
  network = "none" # the allow list still works
}
