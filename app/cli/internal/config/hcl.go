package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/parallel-cc/parallel-cc/core/advice"
)

const providerBlock = "provider"

// hclReader fills a document from HCL text.
type hclReader struct {
	*document
	text []byte
	keys []key
}

func (d *document) readHCL(text []byte, keys []key) error {
	if err := d.checkTokens(text); err != nil {
		return err
	}
	file, diags := hclsyntax.ParseConfig(text, d.path, hcl.InitialPos)
	if diags.HasErrors() {
		return d.diagnose(diags)
	}
	r := hclReader{d, text, keys}
	content, err := r.content(file.Body, r.fileSchema())
	if err != nil {
		return err
	}
	firstLine := map[string]int{}
	for _, block := range content.Blocks {
		name, line := strings.Join(append(list(block.Type), block.Labels...), "."), block.DefRange.Start.Line
		if block.Type == providerBlock {
			name = strings.ToLower(name)
		}
		if first, repeated := firstLine[name]; repeated {
			return d.repeated(line, name, first)
		}
		firstLine[name] = line
		if block.Type == keySecret {
			err = r.secret(block)
		} else {
			err = r.block(name, block)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// diagnose reports the first diagnostic; the rest mostly follow from it. The
// line's text is left out, as it may hold a key.
func (d *document) diagnose(diags hcl.Diagnostics) error {
	diag, line := diags[0], 1
	if diag.Subject != nil {
		line = diag.Subject.Start.Line
	}
	what, hint := strings.ToLower(diag.Summary[:1])+diag.Summary[1:], diag.Detail
	switch diag.Summary {
	case "Invalid escape sequence":
		hint = backslashes
	case "Invalid multi-line string":
		what, hint = "a quoted string is not closed on its line", `Close it with ". `+backslashes
	case "Invalid character":
		hint += " If you see nothing wrong, look for a no-break space or a terminal's colour code."
	case "Missing newline after argument":
		hint = `Give each setting a line of its own, with no comma after it, and put text such as "30m" in double quotes.`
	}
	return d.errorAt(line, what, hint)
}

func (r hclReader) fileSchema() *hcl.BodySchema {
	schema := &hcl.BodySchema{}
	for _, k := range r.keys {
		name, _, _ := strings.Cut(k.name, ".")
		known := slices.ContainsFunc(schema.Blocks, func(b hcl.BlockHeaderSchema) bool { return b.Type == name })
		if known || k.noFile && name != keySecret {
			continue
		}
		header := hcl.BlockHeaderSchema{Type: name}
		if name == providerBlock || name == keySecret {
			header.LabelNames = list("name")
		}
		schema.Blocks = append(schema.Blocks, header)
	}
	return schema
}

// content is body.Content, but always names the nearest known key, which HCL
// does only for a slip of a letter or two.
func (r hclReader) content(body hcl.Body, schema *hcl.BodySchema) (*hcl.BodyContent, error) {
	var known []string
	for _, attribute := range schema.Attributes {
		known = append(known, attribute.Name)
	}
	for _, block := range schema.Blocks {
		known = append(known, block.Type)
	}

	lines := map[string]int{}
	if syntax, ok := body.(*hclsyntax.Body); ok {
		for name, attribute := range syntax.Attributes {
			lines[name] = attribute.NameRange.Start.Line
		}
		for _, block := range slices.Backward(syntax.Blocks) {
			lines[block.Type] = block.TypeRange.Start.Line
		}
	}
	maps.DeleteFunc(lines, func(name string, _ int) bool { return slices.Contains(known, name) })
	if len(lines) > 0 {
		first := slices.MinFunc(slices.Sorted(maps.Keys(lines)), func(a, b string) int { return lines[a] - lines[b] })
		return nil, r.unknownKey(first, lines[first], known)
	}

	content, diags := body.Content(schema)
	if diags.HasErrors() {
		return nil, r.diagnose(diags)
	}
	return content, nil
}

func (r hclReader) unknownKey(name string, line int, known []string) error {
	for _, k := range r.keys {
		if block, elsewhere := strings.CutSuffix(k.name, "."+name); elsewhere && !k.noFile {
			return r.errorAt(line, name+" does not belong here", "Move it into the block "+blockHeader(block)+" { ... }.")
		}
	}
	return advice.Wrap(unknown("key", name, known), r.at(line), "")
}

// blockHeader returns `provider "docker"` for "provider.docker".
func blockHeader(name string) string {
	if kind, label, labelled := strings.Cut(name, "."); labelled {
		return kind + " " + quote(label)
	}
	return name
}

func (r hclReader) block(name string, block *hcl.Block) error {
	schema, line := &hcl.BodySchema{}, block.DefRange.Start.Line
	var keys []key
	for _, k := range r.keys {
		if attribute, inside := strings.CutPrefix(k.name, name+"."); inside && !k.noFile {
			schema.Attributes, keys = append(schema.Attributes, hcl.AttributeSchema{Name: attribute}), append(keys, k)
		}
	}
	if len(keys) == 0 {
		return advice.Wrap(unknown(providerBlock, block.Labels[0], list(native, docker, e2b)), r.at(line), "")
	}
	if name == keyE2BBlock {
		r.agreeToE2B(line)
	}
	content, err := r.content(block.Body, schema)
	if err != nil {
		return err
	}
	for i, k := range keys {
		if attribute := content.Attributes[schema.Attributes[i].Name]; attribute != nil {
			values, err := r.values(k, attribute.Expr)
			if err != nil {
				return err
			}
			r.layer[k.name] = statement{r.at(attribute.Range.Start.Line), values}
		}
	}
	return nil
}

func (r hclReader) secret(block *hcl.Block) error {
	content, err := r.content(block.Body, &hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "hosts", Required: true}}})
	if err != nil {
		return err
	}
	values, err := r.values(key{name: "secret.hosts", merge: ordered}, content.Attributes["hosts"].Expr)
	if err != nil {
		return err
	}
	hosts := make([]string, len(values))
	for i, v := range values {
		hosts[i] = v.text
	}
	secret := value{name: block.Labels[0], text: strings.Join(hosts, ","), source: r.at(block.DefRange.Start.Line)}
	r.layer[keySecret] = statement{secret.source, append(r.layer[keySecret].values, secret)}
	return nil
}
