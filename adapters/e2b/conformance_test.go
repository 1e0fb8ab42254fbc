package e2b

import (
	"os"
	"testing"

	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/standin"
	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/standin/standintest"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
	"github.com/parallel-cc/parallel-cc/core/sandboxtest"
)

func TestMain(m *testing.M) {
	standin.Guest()
	m.Run()
}

func configFor(server *standin.Server) Config {
	return Config{APIKey: standintest.Key, APIURL: server.URL, SandboxURL: server.URL}
}

func TestConformance(t *testing.T) {
	config := configFor(standintest.Start(t, standin.Options{}))
	sandboxtest.Run(t, sandboxtest.Harness{New: func(*testing.T) sandbox.Provider { return New(config) }})
}

func TestConformanceOnTheHostedService(t *testing.T) {
	if os.Getenv("PARALLEL_CC_TEST_E2B_LIVE") != "1" {
		t.Skip("set PARALLEL_CC_TEST_E2B_LIVE=1 and E2B_API_KEY to run this; it costs money")
	}
	config := Config{APIKey: os.Getenv("E2B_API_KEY"), Template: os.Getenv("E2B_TEMPLATE"), Domain: os.Getenv("E2B_DOMAIN")}
	if err := New(config).config.validate(); err != nil {
		t.Fatal(err)
	}
	sandboxtest.Run(t, sandboxtest.Harness{New: func(*testing.T) sandbox.Provider { return New(config) }})
}
