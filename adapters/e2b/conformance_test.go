package e2b

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/standin"
	"github.com/parallel-cc/parallel-cc/adapters/e2b/internal/standin/standintest"
	"github.com/parallel-cc/parallel-cc/core/sandbox"
	"github.com/parallel-cc/parallel-cc/core/sandboxtest"
)

func TestMain(m *testing.M) {
	standin.Guest()
	sandboxtest.Hold(func(config Config) sandbox.Provider { return New(config) })
	m.Run()
}

func configFor(server *standin.Server) Config {
	return Config{APIKey: standintest.Key, APIURL: server.URL, SandboxURL: server.URL}
}

// shortLease lets the suite see a dead holder's VM pause.
const shortLease = 12 * time.Second

func harnessFor(config Config) sandboxtest.Harness {
	holder := config
	holder.Lease = shortLease
	return sandboxtest.Harness{New: func(*testing.T) sandbox.Provider { return New(config) }, HolderConfig: holder}
}

func standinHarness(t *testing.T) sandboxtest.Harness {
	server := standintest.Start(t, standin.Options{})
	h := harnessFor(configFor(server))
	h.Route = func(t *testing.T, destination, address string) {
		// Like the service, the stand-in lets a domain out on no other plain port.
		if domain, ok := strings.CutSuffix(destination, ":80"); ok {
			t.Cleanup(server.Route(domain, address))
		}
	}
	return h
}

func TestConformance(t *testing.T) { sandboxtest.Run(t, standinHarness(t)) }

func TestConformanceOnTheHostedService(t *testing.T) {
	if os.Getenv("PARALLEL_CC_TEST_E2B_LIVE") != "1" {
		t.Skip("set PARALLEL_CC_TEST_E2B_LIVE=1 and E2B_API_KEY to run this; it costs money")
	}
	config := Config{APIKey: os.Getenv("E2B_API_KEY"), Template: os.Getenv("E2B_TEMPLATE"), Domain: os.Getenv("E2B_DOMAIN")}
	if err := New(config).config.validate(); err != nil {
		t.Fatal(err)
	}
	sandboxtest.Run(t, harnessFor(config))
}
