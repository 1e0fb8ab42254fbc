// Package internal holds what the local providers share. At its top is only the
// guest's source, because go:embed reaches nothing above its own folder.
package internal

import "embed"

// GuestSource returns the files from which an image builds ./cmd/guest.
func GuestSource() embed.FS { return guestSource }

//go:embed go.mod go.sum cmd/guest/*.go guest/*.go guest/early/*.go procfs/*.go wire/*.go wire/mux/*.go
var guestSource embed.FS
