package config

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
)

// Import returns HCL that means the same as a JSON file of the earlier tool or
// of srt. An API key is left out, because the result gets printed.
func Import(path string) (hcl []byte, notices []string, err error) {
	// Paths are copied as they are written, so any home will do for checking them.
	l := newLoader(Input{Home: "~"})
	doc, err := l.open(path, jsonFormat)
	if err != nil {
		return nil, nil, err
	}
	if key, stated := doc.layer[keyAPIKey]; stated {
		doc.notices = append(doc.notices, key.source+": apiKey is left out; set E2B_API_KEY instead")
		delete(doc.layer, keyAPIKey)
	}

	var blocks []string
	lines := map[string][]string{}
	for _, k := range l.keys {
		s, stated := doc.layer[k.name]
		if !stated {
			continue
		}
		if k.name == keyE2BBlock {
			blocks, lines[k.name] = append(blocks, k.name), []string{}
			continue
		}
		dot := strings.LastIndex(k.name, ".")
		block := k.name[:dot]
		if lines[block] == nil {
			blocks = append(blocks, block)
		}
		lines[block] = append(lines[block], fmt.Sprintf("  %s = %s\n", k.name[dot+1:], expression(k, s)))
	}

	out := bytes.NewBufferString("# Converted by `parallel-cc config import`.\n")
	for _, block := range blocks {
		fmt.Fprintf(out, "\n%s {\n%s}\n", blockHeader(block), strings.Join(lines[block], ""))
	}
	return out.Bytes(), doc.notices, nil
}

func expression(k key, s statement) string {
	items := make([]string, len(s.values))
	for i, v := range s.values {
		items[i] = quote(v.text)
	}
	if k.isList() {
		return "[" + strings.Join(items, ", ") + "]"
	}
	text := s.values[0].text
	if n, ok := numberIn(text, 0, 1e18); ok && decimal(n) == text && text[0] != '-' && len(text) <= maxDigits || text == "true" || text == "false" {
		return text
	}
	return items[0]
}

// quote writes an HCL string, whose escapes are fewer than Go's.
func quote(text string) string {
	var out strings.Builder
	for i, r := range text {
		switch {
		case r == '"' || r == '\\':
			out.WriteString(`\` + string(r))
		case !unicode.IsPrint(r), (r == '$' || r == '%') && strings.HasPrefix(text[i+1:], "{"):
			fmt.Fprintf(&out, `\U%08x`, r)
		default:
			out.WriteRune(r)
		}
	}
	return `"` + out.String() + `"`
}
