package e2b

import (
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/parallel-cc/parallel-cc/adapters/e2b"
	"github.com/parallel-cc/parallel-cc/app/cli/internal/schema"
)

func TestEachSettingReachesItsField(t *testing.T) {
	is := is.New(t)
	var config e2b.Config
	keys := describe(&config).Settings
	_, err := schema.Apply(keys, schema.EnvLayer(keys, []string{
		"E2B_API_KEY=key", "E2B_TEMPLATE=tpl", "PARALLEL_CC_E2B_TIMEOUT=5", "E2B_DOMAIN=e2b.test",
		"E2B_API_URL=http://me:pw@api.e2b.test", "E2B_SANDBOX_URL=http://box.e2b.test",
	}))
	is.NoErr(err)
	is.Equal(config, e2b.Config{
		APIKey: "key", Template: "tpl", Timeout: 5 * time.Minute, Domain: "e2b.test", APIURL: "http://me:pw@api.e2b.test", SandboxURL: "http://box.e2b.test",
	})
}
