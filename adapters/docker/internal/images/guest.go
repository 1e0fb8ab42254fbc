package images

import (
	"debug/elf"
	"fmt"
	"slices"

	"github.com/parallel-cc/parallel-cc/core/advice"
)

// GuestPath is where the official image has a guest of its own.
const GuestPath = "/usr/local/libexec/parallel-cc-guest"

// WhyNotGuest says why a program cannot run in any image of that architecture,
// or returns "" if it can.
func WhyNotGuest(executable, architecture string) string {
	program, err := elf.Open(executable)
	if err != nil {
		return "it is not a Linux program"
	}
	defer program.Close()
	machines := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}
	switch {
	case program.Machine != machines[architecture]:
		return "the image is for " + architecture
	case slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }):
		return "it was built without CGO_ENABLED=0"
	}
	return ""
}

// MissingGuest is the error for an image that needs a guest of its own, for the reason why.
func MissingGuest(image, why string) error {
	return advice.New(fmt.Sprintf("the image %s has no guest, and this parallel-cc cannot serve as one: %s", image, why),
		fmt.Sprintf("Run `parallel-cc image build`, then use that image or add to your Dockerfile: COPY --from=%s %s %[2]s", Default, GuestPath))
}
