package ui_test

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/ui"
)

func TestAStreamedDocumentIsLikeAWholeOneWhereverItIsCut(t *testing.T) {
	type document struct {
		Output  string `json:"output,omitempty"`
		Success bool   `json:"success"`
	}
	pieces := rapid.SampledFrom([]string{"a", "\n", `"`, `\`, "\x00", "é", "語", "😀", "\xff", "\xf0\x9f", "\x80"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(pieces).Draw(t, "text"), "")
		var streamed, whole strings.Builder
		stream := ui.NewJSONStream(&streamed, "output")
		for rest := text; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "cut")
			if _, err := stream.Write([]byte(rest[:n])); err != nil {
				t.Fatal(err)
			}
			rest = rest[n:]
		}
		var got, want document
		for _, err := range []error{
			ui.EndJSON(stream, document{Success: true}), json.Unmarshal([]byte(streamed.String()), &got),
			ui.WriteJSON(&whole, document{Output: text, Success: true}), json.Unmarshal([]byte(whole.String()), &want),
		} {
			if err != nil {
				t.Fatalf("%v in %s", err, &streamed)
			}
		}
		if got != want {
			t.Fatalf("%+v, want %+v", got, want)
		}
	})
}
