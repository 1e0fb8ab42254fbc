# Every key that a file can hold.
sandbox {
  default_provider = "docker"
  fallback_chain   = ["native", "e2b"]
  timeout          = "20m"
  setup            = ["make deps", "echo $${HOME} café"]
  auto_cleanup     = false
}

network {
  allow      = ["github.com", "*.example.net:8443", "@go"]
  deny       = ["paste.example.net"]
  offline    = false
  host_ports = [5432]
  publish    = [3000, 3001]
}

filesystem {
  allow_write        = ["~/scratch"]
  deny_write         = ["deploy"]
  deny_read          = ["**/.env"]
  allow_read         = ["~/.npmrc"]
  allow_unix_sockets = true
}

environment {
  pass = ["CI"]
  set  = { MODE = "private-mode", "LEVEL" = 3 }
}

limits {
  memory = "1g"
  cpus   = 1.5
}

secret "TOKEN" {
  hosts = ["api.example.net", "localhost:8080"]
}

agent {
  model      = "sonnet"
  max_turns  = 12
  budget_usd = 0.75
}

provider "native" {
  engine   = "srt"
  srt_path = "tools/srt"
}

provider "docker" {
  image   = "team/agent:3"
  network = "bridge"
  memory  = "512m"
  cpus    = 3
}

provider "e2b" {
  template = "team-agent"
  timeout  = "15m"
  api_key  = "e2b_made_up_key"
}
