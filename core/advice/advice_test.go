package advice

import (
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestTheHintNearestTheCauseWins(t *testing.T) {
	plain := Wrap(io.EOF, "reading", "Try again.")
	if plain.Error() != "reading: EOF" || Hint(plain) != "Try again." || !errors.Is(plain, io.EOF) {
		t.Errorf("got %q with the hint %q", plain, Hint(plain))
	}
	nested := Wrap(fmt.Errorf("middle: %w", New("disk full", "Make room.")), "saving", "Try again.")
	if nested.Error() != "saving: middle: disk full" || Hint(nested) != "Make room." {
		t.Errorf("got %q with the hint %q", nested, Hint(nested))
	}
	if hint := Hint(io.EOF); hint != "" {
		t.Errorf("a plain error has the hint %q", hint)
	}
}
