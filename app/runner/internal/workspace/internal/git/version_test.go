package git

import (
	"strings"
	"testing"

	"github.com/parallel-cc/parallel-cc/core/advice"
)

func TestCheckVersion(t *testing.T) {
	for version, passes := range map[string]bool{
		"2.34.0": true, "2.39.5 (Apple Git-154)": true, "2.45.1.windows.1": true, "2.100.0": true, "3.0.0": true,
		"2.33.8": false, "2.4.0": false, "1.99.0": false, "": false, "unknown": false,
	} {
		err := CheckVersion(version)
		if (err == nil) != passes || err != nil && !strings.Contains(advice.Hint(err), "git 2.34") {
			t.Errorf("%q: %v", version, err)
		}
	}
}
