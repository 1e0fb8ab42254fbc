package textfile

import (
	"bytes"
	"io"

	"github.com/parallel-cc/parallel-cc/core/advice"
)

// MaxPrompt is the size limit of a prompt or task, in bytes of UTF-8.
const MaxPrompt = 1 << 20

const shortenPrompt = "Put the bulk in a file in the workspace, and name that file in the prompt."

// ReadPrompt returns the exact bytes of r, but for what Decode changes. It
// stops reading soon after MaxPrompt.
func ReadPrompt(r io.Reader) (string, error) {
	const what, hint = "cannot read the prompt", "Give a readable text file."
	prompt, err := io.ReadAll(io.LimitReader(decoder(r), MaxPrompt+1))
	if err != nil {
		return "", advice.Wrap(err, what, hint)
	}
	if len(prompt) > MaxPrompt {
		return "", advice.New("the prompt is over the limit of 1 MiB", shortenPrompt)
	}
	// A pasted log may hold a stray zero byte. This many mean an encoding that the agent would get garbled.
	if 3*bytes.Count(prompt, []byte{0}) > len(prompt) {
		return "", zeroByteError()
	}
	return string(prompt), nil
}
