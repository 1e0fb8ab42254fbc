package fallback

import "slices"

// Auto is the provider name that leaves the choice to the fallback policy.
const Auto = "auto"

// Preference is what the user said about providers.
type Preference struct {
	// First is the provider to try first. Empty means Auto.
	First string
	// Chain is tried next. With a named First and no chain, nothing is.
	Chain []string
	// OptIn lists the providers that Auto passes over, because the user has not
	// agreed to send files to them.
	OptIn []string
	// Ahead names a provider that Auto tries first, if it would try it at all.
	Ahead string
}

// Order returns the providers to try, each once. It refuses an unknown name
// even where an earlier provider would have worked.
func (r *Registry) Order(pref Preference) ([]string, error) {
	names := pref.Chain
	switch {
	case pref.First != "" && pref.First != Auto:
		names = append([]string{pref.First}, pref.Chain...)
	case len(pref.Chain) == 0:
		names = slices.DeleteFunc(r.Names(), func(name string) bool { return slices.Contains(pref.OptIn, name) })
	}
	if (pref.First == "" || pref.First == Auto) && slices.Contains(names, pref.Ahead) {
		names = append([]string{pref.Ahead}, names...)
	}
	var order []string
	for _, name := range names {
		if _, err := r.factory(name); err != nil {
			return nil, err
		}
		if !slices.Contains(order, name) {
			order = append(order, name)
		}
	}
	return order, nil
}
