package guest

// RunWrapped does nothing here: sandboxes are never Windows machines.
func RunWrapped([]string) (status int, ok bool) { return 0, false }
